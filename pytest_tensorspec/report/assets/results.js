// The results that page.py embeds, and how one of them is drawn.

const { about, rows: packed } = JSON.parse(document.getElementById("data").textContent);
const rows = packed.map((values) => {
  const row = {};
  about.shared.forEach((name, at) => (row[name] = about.strings[values[at]]));
  about.own.forEach((name, at) => (row[name] = values[about.shared.length + at]));
  return row;
});

const CASE_LENGTH = 200;

const fails = (row) => row.status === "failed";
const sides = (row) => (row.reference === "none" ? row.target : `${row.target} against ${row.reference}`);
const hasSeveralSides = distinct(rows.map(sides)).length > 1;
const tag = (word) => make("span", { className: `tag ${tone(word)}` }, word);
const tone = (word) => about.tones[word] ?? "neutral";
const titled = (word) => about.titles?.[word] ?? word;

// The outcomes that these cases have in the old log, and those in the new.
function transition(cases) {
  const outcomesIn = (log) => distinct(cases.map((row) => row.transition.split(" → ")[log])).map(tag);
  return [...outcomesIn(0), make("span", { className: "arrow" }, "→"), ...outcomesIn(1)];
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

function rerunCommand(row) {
  const quoted = `'${row.text.replaceAll("'", `'"'"'`)}'`;
  return row.rerun.endsWith(" ") ? row.rerun + quoted : row.rerun;
}

function particulars({ detail }) {
  if (!detail) return [];
  if (detail.omitted) return [make("pre", {}, "With so many failures, the page leaves out this one's details. The log has them.")];
  return [...detail.pictures.map(picture), make("pre", {}, detail.text)];
}

function result(row, open = false) {
  const text = shortened(row.text, CASE_LENGTH);
  const hasChanged = tone(row.change) !== "neutral";
  const tags = row.transition ? transition([row]) : [hasChanged && tag(row.change), tag(row.outcome)];
  const summary = [...tags, make("code", {}, text), hasSeveralSides && quiet(` ${sides(row)}`)];
  const href = address({ id: row.id, target: row.target, reference: row.reference });
  return folded(summary, () => [
    make("p", {}, row.reason, " ", make("a", { href, title: "A link to this result" }, row.id)),
    text !== row.text && make("pre", {}, row.text),
    row.story && make("pre", {}, row.story),
    ...particulars(row),
    row.rerun && copyable(rerunCommand(row)),
  ], open);
}
