"""Section 4.2.1. It has nothing to tune or to serve, so a run fits it and scores the test split."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import numpy as np
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import MultinomialNB

from platewise.errors import InputError
from platewise.training import recipe
from platewise.training.datasets import catalogue
from platewise.training.evaluation.metrics import macro_f1
from platewise.training.task import Scores


class Data(recipe.Settings):
    dataset: Literal["upmc", "folder"] = "upmc"
    dishes: Literal["all", "food25"] = "all"


class Recipe(recipe.Recipe):
    data: Data = Data()


def prepare(recipe: Recipe, data: Path) -> Scores:
    train, test = (
        [(row.caption, row.dish) for row in rows if row.caption and row.dish]
        for rows in (catalogue.read(recipe.data.dataset, data, s) for s in ("train", "test"))
    )
    dishes = sorted({dish for _, dish in train})[: 25 if recipe.data.dishes == "food25" else None]
    train, test = ([row for row in rows if row[1] in dishes] for rows in (train, test))
    if len(dishes) < 2 or not test or train == test:
        raise InputError("The baseline needs captions of two dishes or more, in two splits.")
    (captions, labels), (test_captions, true) = zip(*train, strict=True), zip(*test, strict=True)

    tfidf = TfidfVectorizer()
    voters = {
        "naive_bayes": MultinomialNB(),
        # The paper names no loss. This one is hinge-like, and gives probabilities to vote with.
        "sgd": SGDClassifier("modified_huber", random_state=recipe.training.seed),
        "logistic": LogisticRegression(max_iter=300),
    }
    vote = VotingClassifier(list(voters.items()), voting="soft", weights=[2, 2, 1])
    vote.fit(tfidf.fit_transform(captions), labels)

    features = tfidf.transform(test_captions)
    answers = {n: vote.classes_[v.predict(features)] for n, v in vote.named_estimators_.items()}
    answers["vote"] = vote.predict(features)
    scores = {f"test_top1_{n}": 100 * float(np.mean(found == true)) for n, found in answers.items()}
    return scores | {"test_f1_vote": macro_f1(answers["vote"], true)}
