// Builds the parts of an answer. Names enter the page only as text nodes and property values.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const amount = (value) =>
  value >= 9.95 ? Math.round(value).toLocaleString("en") : value.toFixed(1);
export const unit = (nutrient) => nutrient.split("_").at(-1);
const percent = (probability) => `${Math.round(100 * probability)}%`;

export function total(label, nutrient, { value, low, high }, isHeadline) {
  const tile = element("div", {},
    element("dt", {}, label),
    element("dd", { className: "value" }, amount(value), element("small", {}, ` ${unit(nutrient)}`)));
  if (low < high) {
    const bar = element("dd", { className: "range", ariaHidden: "true" }, element("i"), element("b"));
    const place = (x) => (100 * x) / (1.15 * high);
    bar.style.setProperty("--low", `${place(low)}%`);
    bar.style.setProperty("--high", `${100 - place(high)}%`);
    bar.style.setProperty("--value", `${place(value)}%`);
    const bounds = `${amount(low)} to ${amount(high)}`;
    const words = isHeadline ? `90% range: ${bounds} ${unit(nutrient)}` : bounds;
    tile.append(bar, element("dd", { className: "bounds" }, words));
  }
  return tile;
}

export function otherDishes([first, ...others], choose) {
  const likely = others.filter((dish) => dish.probability >= 0.05).slice(0, 2);
  return [
    element("span", {}, `${percent(first.probability)} likely${likely.length ? ". Or is it" : ""}`),
    ...likely.map(({ name }) =>
      element("button", { className: "link", onclick: () => choose(name) }, `${name}?`)),
  ];
}

export function layer(name, label, checked) {
  return element("label", {},
    element("input", { type: "radio", name: "layer", value: name, checked }), label);
}

export function ingredient(food, { colour, grams, isOnly, swap, weigh, remove, point }) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = colour;

  const name = element("div", { className: "food" }, element("span", {}, food.name));
  const others = (food.alternatives ?? []).filter((other) => other.id !== food.id);
  if (others.length) {
    name.append(element("select", {
      name: "food",
      ariaLabel: `Change ${food.name}`,
      onchange: (event) => swap(event.target.value),
    }, ...[food, ...others].map((choice) => element("option", { value: choice.id }, choice.name))));
  }

  const weight = element("input", {
    name: "grams",
    type: "number",
    inputMode: "decimal",
    min: 0,
    step: "any",
    value: grams ?? "",
    placeholder: food.mass_g === undefined ? "" : amount(food.mass_g),
    ariaLabel: `Grams of ${food.name}`,
    onchange: () => weigh(weight.value === "" ? null : weight.valueAsNumber),
  });

  const row = element("li", { onpointerenter: () => point(true), onpointerleave: () => point(false) },
    swatch,
    name,
    element("div", { className: "grams" }, weight),
    element("span", { className: "kcal note" }, `${amount(food.calories_kcal)} kcal`),
    element("button", {
      name: "remove",
      className: "remove",
      ariaLabel: `Remove ${food.name}`,
      disabled: isOnly,
      onclick: remove,
    }, "×"));
  row.dataset.id = food.id;
  return row;
}
