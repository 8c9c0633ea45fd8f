// The page's building blocks, which know nothing of results.

const FIRST_ITEMS = 25;
const ITEMS_A_PRESS = 2000;

// Text only ever enters the page as text nodes.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const quiet = (text) => make("span", { className: "quiet" }, text);
const distinct = (values) => [...new Set(values)];
const naturally = new Intl.Collator("en", { numeric: true }).compare;

// Cuts between words where it can, and marks the cut.
const shortened = (text, length) => (text.length > length ? `${text.slice(0, length + 1).replace(/ \S*$/, "")} ...` : text);

function duration(seconds) {
  if (seconds == null) return "";
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    groups.has(key) ? groups.get(key).push(item) : groups.set(key, [item]);
  }
  return groups;
}

// Draws the first items into `parent`, and returns the button that draws the rest.
function paged(parent, items, draw, size = FIRST_ITEMS) {
  const more = make("button", { className: "more", type: "button", onclick: showMore });
  function extend(count) {
    const from = parent.children.length;
    parent.append(...items.slice(from, from + count).map((item, at) => draw(item, from + at)));
    const left = items.length - parent.children.length;
    more.hidden = !left;
    more.textContent = left > ITEMS_A_PRESS
      ? `Show ${number(ITEMS_A_PRESS)} more (${number(left)} left)` : `Show all ${number(items.length)}`;
  }
  // The button is gone or far below by now, so the keyboard goes on from the first new item.
  function showMore() {
    const last = parent.lastElementChild;
    extend(ITEMS_A_PRESS);
    const next = last.nextElementSibling;
    (next.querySelector("summary, a") ?? Object.assign(next, { tabIndex: -1 })).focus();
  }
  extend(size);
  return more;
}

function list(items, draw, size) {
  const parent = make("div", {});
  return make("div", {}, parent, paged(parent, items, draw, size));
}

function table(columns, items, cellsOf, className = "scroll") {
  const body = make("tbody", {});
  const cell = (value) => (value instanceof HTMLTableCellElement ? value : make("td", {}, value));
  const more = paged(body, items, (item) => make("tr", {}, ...cellsOf(item).map(cell)));
  const head = make("thead", {}, make("tr", {}, ...columns.map((name) => make("th", { scope: "col" }, name))));
  return make("div", { className }, make("table", {}, head, body), more);
}

// Its body is drawn when it is first opened.
function folded(summary, bodyOf, open) {
  const details = make("details", { open }, make("summary", {}, ...summary));
  const fill = () => details.open && details.children.length === 1 && details.append(make("div", {}, ...bodyOf()));
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

function copyable(text) {
  const shown = make("pre", {}, text);
  const button = make("button", { type: "button", ariaLive: "polite", onclick: copy }, "Copy");
  function copy() {
    // `navigator.clipboard` does not exist on a page that is served over plain HTTP.
    getSelection().selectAllChildren(shown);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (button.textContent = "Copy"), 3000);
  }
  return make("div", { className: "command" }, shown, button);
}
