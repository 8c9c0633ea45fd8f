"use strict";
const { about, rows: packed } = JSON.parse(document.getElementById("data").textContent);
const rows = packed.map((values) => {
  const row = {};
  about.shared.forEach((name, at) => (row[name] = about.strings[values[at]]));
  about.own.forEach((name, at) => (row[name] = values[about.shared.length + at]));
  return row;
});
const form = document.getElementById("filter");
const FIELDS = { op: "op", target: "target", dtype: "dtype", outcome: "outcome", change: "baseline class" };
const REGRESSIONS = ["new_runtime_failure", "new_correctness_failure", "slower"];
const PAGE = 25;

// Text only ever enters the page as text nodes.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

const number = (count) => count.toLocaleString("en");
const fails = (row) => about.failing.includes(row.outcome);
const quiet = (text) => make("span", { className: "quiet" }, text);
const tag = (word) => make("span", { className: `tag ${tone(word)}` }, word);

function tone(word) {
  if (about.failing.includes(word) || REGRESSIONS.includes(word)) return "bad";
  return { passed: "good", improved: "good", known: "known" }[word] ?? "neutral";
}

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

// Draws the first items into `parent`, and returns the button that draws the next.
function paged(parent, items, draw, size = PAGE) {
  let shown = 0;
  const more = make("button", { className: "more", type: "button", onclick: () => extend(4 * size) });
  function extend(count) {
    parent.append(...items.slice(shown, shown + count).map((item, at) => draw(item, shown + at)));
    shown += count;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
  }
  extend(size);
  return more;
}

function list(items, draw, size) {
  const parent = make("div", {});
  return make("div", {}, parent, paged(parent, items, draw, size));
}

function table(columns, items, cellsOf) {
  const body = make("tbody", {});
  const cell = (value) => (value instanceof HTMLTableCellElement ? value : make("td", {}, value));
  const more = paged(body, items, (item) => make("tr", {}, ...cellsOf(item).map(cell)));
  const head = make("thead", {}, make("tr", {}, ...columns.map((name) => make("th", {}, name))));
  return make("div", { className: "scroll" }, make("table", {}, head, body), more);
}

// Its body is drawn when it is first opened.
function folded(summary, bodyOf, open) {
  const details = make("details", { open }, make("summary", {}, ...summary));
  const fill = () => details.open && details.children.length === 1 && details.append(make("div", {}, ...bodyOf()));
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

function unravel(index, shape) {
  const place = [];
  for (const length of [...shape].reverse()) {
    place.unshift(index % length);
    index = Math.floor(index / length);
  }
  return `[${place.join(", ")}]`;
}

// A bar for each stretch of the tensor, as high as the share of it that differs.
function picture({ name, shape, bins, differing, worst }) {
  const size = shape.reduce((product, length) => product * length, 1);
  const start = (bin) => Math.ceil((bin * size) / bins.length);
  const worstAt = worst.reduce((flat, index, axis) => flat * shape[axis] + index, 0);
  const bars = bins.map((count, bin) => {
    const [from, to] = [start(bin), start(bin + 1)];
    const bar = make("i", {});
    bar.style.height = count ? `${Math.max(12, (100 * count) / (to - from))}%` : 0;
    const title = `${unravel(from, shape)} to ${unravel(to - 1, shape)}: ${count} of ${to - from} differ`;
    return make("span", { title, className: from <= worstAt && worstAt < to ? "worst" : "" }, bar);
  });
  const caption = `${name} (${shape.join(", ")}): ${number(differing)} of ${number(size)} elements differ`;
  const ticks = new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.min(size - 1, Math.floor(share * size))));
  return make("figure", {},
    make("figcaption", {}, caption, quiet(`; the worst, at [${worst.join(", ")}], is outlined`)),
    make("div", { className: "strip", role: "img", ariaLabel: caption }, ...bars),
    make("div", { className: "axis" }, ...[...ticks].map((at) => make("span", {}, unravel(at, shape)))));
}

function command(row) {
  const quoted = `'${row.text.replaceAll("'", `'"'"'`)}'`;
  const text = make("pre", {}, row.rerun.endsWith(" ") ? row.rerun + quoted : row.rerun);
  const copy = () => {
    getSelection().selectAllChildren(text);
    document.execCommand("copy");
  };
  return make("div", { className: "command" }, text, make("button", { type: "button", onclick: copy }, "Copy"));
}

function result(row, open = false) {
  const changed = !["", "same", "untracked"].includes(row.change);
  const text = row.text.length > 200 ? `${row.text.slice(0, 200)}…` : row.text;
  const summary = [changed && tag(row.change), tag(row.outcome), make("code", {}, text), quiet(` ${row.target}`)];
  return folded(summary, () => [
    make("p", {}, row.reason, quiet(` ${row.id}`)),
    text !== row.text && make("pre", {}, row.text),
    ...(row.detail ? [...row.detail.pictures.map(picture), make("pre", {}, row.detail.text)] : []),
    row.rerun && command(row),
  ], open);
}

function choose(values) {
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
  draw();
}

function cards(shown, field, words) {
  const groups = groupBy(shown, (row) => row[field]);
  return make("div", { className: "cards" }, ...words.filter((word) => groups.has(word)).map((word) =>
    make("button", { className: tone(word), onclick: () => choose({ [field]: word }) },
      make("b", {}, number(groups.get(word).length)), word)));
}

function changes(shown) {
  if (!shown.some((row) => row.change)) return [];
  const groups = groupBy(shown, (row) => row.change);
  const changed = [...REGRESSIONS, "improved"].flatMap((change) => groups.get(change) ?? []);
  return [make("h2", {}, "Against the baseline"), cards(shown, "change", about.changes), list(changed, (row) => result(row), 10)];
}

function failures(shown) {
  const kind = (row) => [row.op, row.target, row.outcome, row.cause, row.culprit].join("\n");
  const groups = [...groupBy(shown.filter(fails), kind).values()];
  if (!about.course) groups.sort((a, b) => b.length - a.length); // Along a model, the earliest matters most.
  if (!groups.length) return [];
  return [make("h2", {}, `Failures by cause (${number(groups.length)})`), list(groups, (group, position) => {
    const [first] = group;
    const sides = ` ${first.target}${first.reference && ` against ${first.reference}`}`;
    const summary = [tag(first.outcome), make("b", {}, `${number(group.length)} × ${first.op}`), ` ${first.cause}`,
      quiet(sides + (first.culprit && `, culprit ${first.culprit}`))];
    return folded(summary, () => [list(group, (row, at) => result(row, at === 0), 5)], position === 0);
  }, 15)];
}

function matrixCell(group) {
  if (!group) return "";
  const outcomes = groupBy(group, (row) => row.outcome);
  const [failed, passed] = [group.filter(fails).length, outcomes.get("passed")?.length ?? 0];
  const className = failed ? "bad" : outcomes.has("known") ? "known" : passed ? "good" : "neutral";
  const title = [...outcomes].map(([outcome, each]) => `${each.length} ${outcome}`).join(", ");
  const { op, dtype, target } = group[0];
  const onclick = () => {
    choose({ op, dtype, target });
    scrollTo(0, 0);
  };
  return make("td", { className: "cell" },
    make("button", { className, title, onclick }, `${failed ? "✗ " : ""}${passed}/${group.length}`));
}

function matrix(shown) {
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const tables = [...groupBy(shown, (row) => row.target)].map(([target, own]) => {
    const dtypes = [...new Set(own.map((row) => row.dtype))].sort(natural);
    const ops = [...groupBy(own, (row) => row.op)].map(([op, each]) => ({ op, each, failed: each.filter(fails).length }));
    ops.sort((a, b) => b.failed - a.failed || natural(a.op, b.op));
    return make("div", { className: "scroll" }, make("h3", {}, target), table(["op", ...dtypes], ops, ({ op, each }) => {
      const byDtype = groupBy(each, (row) => row.dtype);
      return [op, ...dtypes.map((dtype) => matrixCell(byDtype.get(dtype)))];
    }));
  });
  return [make("h2", {}, "Ops by dtype"),
    make("p", {}, quiet("Passes out of results, by the first input's dtype. Ops that fail come first. Choose a cell to filter.")),
    make("div", { className: "tables" }, ...tables)];
}

function timings(shown) {
  if (about.course) return [];
  const name = (row) => make("td", { className: "wide", title: row.text }, make("code", {}, row.text));
  const timed = shown.filter((row) => row.times && Math.max(row.times[0], row.times[1]) >= about.shortest);
  if (!timed.length) {
    const longest = [...shown].sort((a, b) => b.seconds - a.seconds).slice(0, 10);
    return [make("h2", {}, "Timings"),
      make("p", {}, quiet("The cases that took longest, with data and comparison. --tscase-time times the ops alone, if they are long enough.")),
      table(["case", "target", "wall time"], longest, (row) => [name(row), row.target, duration(row.seconds)])];
  }
  const ratio = ({ times: [target, reference] }) => (reference ? target / reference : 0);
  timed.sort((a, b) => (b.change === "slower") - (a.change === "slower") || ratio(b) - ratio(a));
  return [make("h2", {}, "Timings"),
    make("p", {}, quiet("One forward call. A ratio above 1 means that the target takes longer than the reference. Throughput is against the baseline, allowing for drift.")),
    table(["case", "target", "time", "reference", "time", "ratio", "baseline", "throughput"], timed, (row) => {
      const [target, reference, baseline, loss] = row.times;
      const gain = loss == null ? "" : `${loss > 0 ? "−" : "+"}${Math.abs(loss).toFixed(0)}%`;
      return [name(row), row.target, duration(target), row.reference, duration(reference), reference && ratio(row).toFixed(2),
        duration(baseline), make("td", { className: row.change === "slower" ? "bad" : "" }, gain)];
    })];
}

const SECTIONS = {
  totals: (shown) => [cards(shown, "outcome", about.outcomes)],
  changes,
  failures,
  matrix,
  timings,
  results: (shown) => [make("h2", {}, "All results"), list(shown, (row) => result(row))],
};

function draw() {
  const words = form.elements.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(FIELDS).map((name) => [name, form.elements[name].value]).filter(([, value]) => value);
  const searched = (row) =>
    (row.searched ??= [row.text, row.id, row.target, row.outcome, row.change, row.cause, row.reason].join(" ").toLowerCase());
  const shown = rows.filter((row) =>
    chosen.every(([name, value]) => row[name] === value) && words.every((word) => searched(row).includes(word)));
  document.getElementById("count").value = `${number(shown.length)} of ${number(rows.length)} results`;
  for (const [id, section] of Object.entries(SECTIONS)) {
    document.getElementById(id).replaceChildren(...(shown.length ? section(shown) : []));
  }
}

for (const [name, label] of Object.entries(FIELDS)) {
  const values = [...new Set(rows.map((row) => row[name]))].filter(Boolean).sort();
  form.elements[name].append(new Option(`Any ${label}`, ""), ...values.map((value) => new Option(value, value)));
  form.elements[name].hidden = !values.length;
}
document.getElementById("versions").textContent = Object.entries(about.versions).map((pair) => pair.join(" ")).join(" · ");
document.getElementById("standing").append(
  ...(about.shortfall ? [make("p", { className: "notice bad" }, `Failed: ${about.shortfall}`)] : []),
  ...about.checks.map((line) => make("p", {}, line)),
  ...about.warnings.map((warning) => make("p", { className: "notice known" }, `Warning: ${warning}`)),
);
if (about.course) {
  const course = Object.assign(document.getElementById("course"), { hidden: false });
  Object.assign(course.querySelector("pre"), { textContent: about.course.join("\n"), hidden: !about.course.length });
  // A point's tip is its tensor's name, a colon and its error.
  course.addEventListener("click", ({ target }) => {
    if (target.matches(".point")) choose({ words: target.textContent.replace(/: [^:]*$/, "") });
  });
}
let pending;
for (const event of ["input", "reset"]) {
  form.addEventListener(event, () => {
    clearTimeout(pending);
    pending = setTimeout(draw, rows.length > 5000 ? 150 : 0);
  });
}
form.addEventListener("submit", (event) => event.preventDefault());
draw();
