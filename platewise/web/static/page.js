// What the page holds, and what each thing that the user does changes in it.

import { Overlay } from "./overlay.js";
import { curl, python } from "./samples.js";
import * as view from "./view.js";

const $ = (id) => document.getElementById(id);
const overlay = new Overlay($("overlay"));
const loading = fetch("settings").then((reply) => reply.json());

let settings;
let foods = []; // Every known food, fetched when the user first goes to add one.
let layer = "foods";
let pending = null; // The request in flight.
// `shown` is what the answer on the page was made from, and `wanted` is that with any corrections
// still in flight. `list` is null until the user corrects it, and then holds {id, grams}.
let shown = null;
let wanted = null;

function fields(list) {
  const given = {
    camera: $("camera").value,
    caption: $("caption").value.trim(),
    ingredients: list?.map(({ id, grams }) => (grams === null ? id : `${id} ${grams} g`)).join(", "),
    weight_g: $("weight_g").value && $("weight_g").valueAsNumber,
  };
  return Object.fromEntries(Object.entries(given).filter(([, v]) => v !== "" && v !== undefined));
}

async function post(file, given, preview, signal) {
  if (file.size > settings.maxPhotoBytes) {
    throw new Error(`That file is over the limit of ${settings.maxPhotoBytes >> 20} MiB.`);
  }
  const body = new FormData();
  body.append("photo", file);
  for (const [name, value] of Object.entries(given)) body.append(name, value);
  const reply = await fetch(`analyze?maps=true&preview=${preview}`, { method: "POST", body, signal })
    .catch(() => Promise.reject(new Error("The server did not answer. Is it still running?")));
  const answer = await reply.json().catch(() => ({ error: `The server answered ${reply.status}.` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

async function ask(changes = {}) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const request = (wanted = { ...wanted, ...changes });
  const isNew = request.file !== shown?.file;
  // What was known of the last meal says nothing about this one, but its camera stays.
  const camera = $("camera").value;
  const given = isNew ? { ...(camera && { camera }) } : fields(request.list);
  document.body.classList.add("busy");
  try {
    settings = await loading;
    const answer = await post(request.file, given, isNew, signal);
    if (isNew) await showPhoto(answer.preview, signal);
    if (signal.aborted) return false;
    if (isNew) $("caption").value = $("weight_g").value = $("new-food").value = "";
    const list = request.list && matched(request.list, answer.ingredients ?? []);
    shown = wanted = { ...request, list, given, answer };
    document.body.classList.remove("stale");
    $("error").hidden = true;
    render();
    if (isNew) $("dish").focus({ preventScroll: true });
    return true;
  } catch (error) {
    if (signal.aborted) return false;
    $("error").textContent = error.message;
    $("error").hidden = false;
    // A refused photo or list is dropped. A refused weight stays, so the answer no longer fits.
    wanted = shown;
    if (shown) {
      const fits = JSON.stringify(fields(shown.list)) === JSON.stringify(shown.given);
      document.body.classList.toggle("stale", !fits);
      renderIngredients();
    }
    return false;
  } finally {
    if (!signal.aborted) document.body.classList.remove("busy");
  }
}

// The list that was sent, with each typed name replaced by the food that the server took it for.
function matched(sent, found) {
  const typedGrams = sent.some(({ typed }) => /\d ?(g|kg|oz|lb)/i.test(typed ?? ""));
  return found.map(({ id, mass_g }) =>
    sent.find((item) => item.id === id) ?? { id, grams: typedGrams ? mass_g ?? null : null });
}

async function showPhoto(url, signal) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  if (signal.aborted) return;
  $("photo").src = url;
  $("picture").style.setProperty("--ratio", image.width / image.height);
  overlay.fit(image.width, image.height);
}

function open(file) {
  if (file) ask({ file, list: null, colours: new Map() });
}

function correct(change) {
  const seen = (shown.answer.ingredients ?? []).map(({ id }) => ({ id, grams: null }));
  return ask({ list: change(wanted.list ?? seen) });
}

// A food keeps its colour through corrections, whatever its place in the list.
function colours() {
  const ids = (shown.answer.ingredients ?? []).map(({ id }) => id);
  const kept = shown.colours;
  for (const [place, id] of ids.entries()) {
    const taken = ids.filter((other) => other !== id).map((other) => kept.get(other));
    if (kept.has(id) && !taken.includes(kept.get(id))) continue;
    const free = settings.colours.find((colour) => !taken.includes(colour));
    kept.set(id, free ?? settings.colours[place % settings.colours.length]);
  }
  return ids.map((id) => kept.get(id));
}

function render() {
  $("welcome").hidden = true;
  $("answer").hidden = $("another").hidden = false;
  renderSummary();
  renderIngredients();
  renderLayers();

  const triton = new URL(settings.tritonUrl ?? `http://${location.hostname}:8000`);
  if (["0.0.0.0", "[::]"].includes(triton.hostname)) triton.hostname = location.hostname;
  const { file, given } = shown;
  $("python").textContent = python(triton.href.replace(/\/$/, ""), file.name, given);
  $("curl").textContent = curl(new URL("analyze", location.href).href, file.name, given);
}

function renderSummary() {
  const { is_food: isFood, dish = [], nutrition, basis } = shown.answer;
  const totals = Object.entries(nutrition ?? {});
  const isMain = ([name]) => settings.nutrients.includes(name);
  const named = isFood !== false && dish.length;
  const useCaption = (name) => {
    $("caption").value = name;
    $("dish").focus({ preventScroll: true });
    ask();
  };

  $("dish").textContent = isFood === false ? "No food found" : dish[0]?.name ?? "This meal";
  $("dishes").replaceChildren(...(named ? view.otherDishes(dish, useCaption) : []));
  $("totals").replaceChildren(...totals.filter(isMain).map(([name, total], place) =>
    view.total(settings.labels[name], name, total, place === 0)));
  $("extras").textContent = totals.filter((total) => !isMain(total)).map(([name, { value }]) =>
    `${settings.labels[name]} ${view.amount(value)} ${view.unit(name)}`.replaceAll(" ", "\u00a0"),
  ).join(" · ");
  $("basis").textContent = isFood === false ? settings.notFood : settings.bases[basis] ?? "";
  const calories = nutrition ? `, ${view.amount(nutrition.calories_kcal.value)} calories` : "";
  $("status").textContent = $("dish").textContent + calories;
}

function renderIngredients() {
  const found = shown.answer.ingredients ?? [];
  const palette = colours();
  const active = $("ingredients").contains(document.activeElement) ? document.activeElement : null;
  const activeId = active?.name === "food" ? active.value : active?.closest("li").dataset.id;

  const rows = found.map((food, place) => {
    const edit = (changes) =>
      correct((list) => list.map((item) => (item.id === food.id ? { ...item, ...changes } : item)));
    return view.ingredient(food, {
      colour: palette[place],
      grams: shown.list?.find(({ id }) => id === food.id)?.grams,
      isOnly: found.length === 1,
      swap: (id) => edit({ id }),
      weigh: (grams) => edit({ grams }),
      remove: () => correct((list) => list.filter(({ id }) => id !== food.id)),
      point: (isOver) => paint(isOver ? place : null),
    });
  });
  if (active) active.onchange = null; // Taking a half-typed field off the page would submit it.
  $("ingredients").replaceChildren(...rows);
  $("reset").hidden = !shown.list;

  if (active) {
    const row = rows.find(({ dataset }) => dataset.id === activeId);
    const control = row?.querySelector(`[name=${active.name}]:enabled`) ?? $("new-food");
    if (control.name === "grams") control.value = active.value;
    control.focus({ preventScroll: true });
  }
}

function renderLayers() {
  const { food_map: foodMap, heatmap = {}, nutrition } = shown.answer;
  const heats = Object.keys(heatmap).filter((name) => name in nutrition);
  const layers = new Map([
    ["photo", "Photo"],
    ...(foodMap ? [["foods", "Ingredients"]] : []),
    ...heats.map((name) => [name, settings.labels[name]]),
  ]);
  const hadFocus = $("layers").contains(document.activeElement);
  const checked = layers.has(layer) ? layer : "photo";
  $("layers").hidden = layers.size === 1;
  $("layers").replaceChildren(
    ...[...layers].map(([name, label]) => view.layer(name, label, name === checked)));
  if (hadFocus) $("layers").querySelector(":checked").focus({ preventScroll: true });
  paint();
}

function paint(focus = null) {
  const { food_map: foodMap, heatmap } = shown.answer;
  const name = $("layers").querySelector(":checked").value;
  const heat = heatmap?.[name];
  $("scale").hidden = !heat;
  if (heat) {
    $("scale-name").textContent = `more ${settings.labels[name].toLowerCase()}`;
    overlay.heat(heat, settings.heat);
  } else if (name === "foods") {
    overlay.foods(foodMap, colours(), foodMap.flat().includes(focus) ? focus : null);
  } else {
    overlay.clear();
  }
}

function suggestFoods() {
  const words = $("new-food").value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const fits = ({ name }) => words.length && words.every((w) => name.toLowerCase().includes(w));
  $("foods").replaceChildren(
    ...foods.filter(fits).slice(0, 20).map(({ name }) => view.element("option", { value: name })));
}

async function addFood(event) {
  event.preventDefault();
  const text = $("new-food").value.trim();
  if (!text) return;
  // A known name may hold commas, so it goes by its id.
  const known = foods.find(({ name }) => name.toLowerCase() === text.toLowerCase());
  const item = known ? { id: known.id, grams: null } : { id: text, grams: null, typed: text };
  if (await correct((list) => [...list, item])) $("new-food").value = "";
}

async function copy(button) {
  getSelection().selectAllChildren($(button.dataset.copy));
  if (!navigator.clipboard) return; // Over plain HTTP, the selection is all that a page may do.
  await navigator.clipboard.writeText($(button.dataset.copy).textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

for (const button of document.querySelectorAll(".choose")) button.onclick = () => $("file").click();
for (const button of document.querySelectorAll("[data-copy]")) button.onclick = () => copy(button);
for (const input of [$("file"), $("capture")]) {
  input.onchange = () => {
    open(input.files[0]);
    input.value = "";
  };
}
$("take").onclick = () => $("capture").click();
$("known").onchange = () => ask();
$("add").onsubmit = addFood;
$("new-food").oninput = suggestFoods;
$("new-food").addEventListener("focus", async () => {
  foods = (await (await fetch("foods")).json()).sort((a, b) => a.name.length - b.name.length);
  suggestFoods();
}, { once: true });
$("reset").onclick = () => {
  $("dish").focus({ preventScroll: true });
  ask({ list: null });
};
$("layers").onchange = (event) => {
  layer = event.target.value;
  paint();
};

addEventListener("paste", (event) => open(event.clipboardData.files[0]));
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  open(event.dataTransfer.files[0]);
});

const { cameras, heat } = await loading;
$("camera").append(...cameras.map((name) => view.element("option", { value: name }, name)));
$("camera-field").hidden = !cameras.length;
$("scale").style.setProperty("--heat", `linear-gradient(90deg, ${heat})`);
