// The table of op by dtype.

const LEGEND = [
  ["bad", "✗ 1/4", "some failed"],
  ["known", "≈ 1/4", "some are known differences"],
  ["good", "3/4", "none failed, and any others skipped"],
  ["neutral", "no kernel", "in the target"],
  ["neutral", "no API", "in the target's build"],
  ["unjudged", "no ref.", "the reference lacks either"],
  ["unjudged", "no mapping", "in the catalog"],
  ["unjudged", "skipped", "for another reason, or several"],
];

// A cell's style and its text.
function mark(group) {
  const statuses = groupBy(group, (row) => row.status);
  const share = `${statuses.get("passed")?.length ?? 0}/${group.length}`;
  if (statuses.has("failed")) return ["bad", `✗ ${share}`];
  if (statuses.has("known")) return ["known", `≈ ${share}`];
  if (statuses.has("passed")) return ["good", share];
  const gaps = distinct(group.map((row) => row.gap));
  const gap = (gaps.length === 1 && gaps[0]) || "skipped";
  return LEGEND.find(([, text]) => text === gap);
}

function matrixCell(group) {
  if (!group) return "";
  const [className, text] = mark(group);
  const endings = groupBy(group, (row) => (row.status === "skipped" ? `${row.outcome} (${row.cause})` : row.outcome));
  const title = [...endings].map(([ending, each]) => `${each.length} ${ending}`).join(", ");
  const { op, dtype, target, reference } = group[0];
  const href = narrowed({ op, dtype, target, reference });
  return make("td", { className: "cell" }, make("a", { className, title, href }, text));
}

function matrixOf(own) {
  const dtypes = distinct(own.map((row) => row.dtype)).sort(naturally);
  const ops = [...groupBy(own, (row) => row.op)].map(([op, each]) => ({ op, each, failed: each.filter(fails).length }));
  ops.sort((a, b) => b.failed - a.failed || naturally(a.op, b.op));
  return table(["op", ...dtypes], ops, ({ op, each }) => {
    const byDtype = groupBy(each, (row) => row.dtype);
    return [make("th", { scope: "row" }, op), ...dtypes.map((dtype) => matrixCell(byDtype.get(dtype)))];
  }, "matrix");
}

function matrix(shown) {
  const keys = LEGEND.map(([style, text, meaning]) => make("li", {}, make("span", { className: `tag ${style}` }, text), meaning));
  return [
    make("h2", {}, "Ops by dtype"),
    make("p", {}, quiet("Passes out of results, by the dtype of the values rather than of a mask or an index. Ops that fail come first.")),
    make("ul", { className: "legend" }, ...keys),
    ...[...groupBy(shown, sides)].flatMap(([label, own]) => [make("h3", {}, label), matrixOf(own)]),
  ];
}
