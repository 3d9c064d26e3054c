import pytest


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    """A random SigLIP in the published layout. It tests code, and recognises nothing."""
    import torch
    from sentencepiece import SentencePieceTrainer
    from transformers import SiglipConfig, SiglipModel

    folder = tmp_path_factory.mktemp("siglip")
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 4,
        "num_attention_heads": 2,
    }
    torch.manual_seed(0)
    config = SiglipConfig(
        text_config={**sizes, "vocab_size": 32, "bos_token_id": 2, "eos_token_id": 1},
        vision_config={**sizes, "image_size": 32, "patch_size": 8},
    )
    SiglipModel(config).save_pretrained(folder)
    SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over a lazy dog"]),
        model_prefix=str(folder / "tokenizer"),
        model_type="char",
        **{"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "minloglevel": 2},
    )
    return folder
