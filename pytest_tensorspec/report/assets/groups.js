// The groups of results that seem to show one bug. bugs.py decides which they are, and their order.

const OPS_NAMED = 3;
const CAUSE_LENGTH = 160;
const headings = new Map(about.groups.map((heading, position) => [heading.group, { ...heading, position }]));

const lacksDetails = (row) => Boolean(row.detail.omitted);
const gravity = (row) => (row.severity ? about.severities.length - about.severities.indexOf(row.severity) : 0);

function grouped(shown) {
  const groups = [...groupBy(shown, (row) => row.group).values()];
  if (about.course) return groups; // Along a model, the earliest matters most.
  // The first of a group is drawn open, so it should be the best example.
  for (const group of groups) {
    group.sort((a, b) => gravity(b) - gravity(a) || lacksDetails(a) - lacksDetails(b) || a.text.length - b.text.length);
  }
  return groups.sort(([a], [b]) => headings.get(a.group).position - headings.get(b.group).position);
}

function opsOf(group) {
  const ops = distinct(group.map((row) => row.op));
  return ops.slice(0, OPS_NAMED).join(", ") + (ops.length > OPS_NAMED ? ` and ${ops.length - OPS_NAMED} more` : "");
}

function culpritsOf(group) {
  const culprits = distinct(group.map((row) => row.culprit)).filter(Boolean);
  const found = culprits.filter((culprit) => culprit !== "unknown");
  return culprits.length > 0 && `culprit ${found.join(" or ") || "unknown"}`;
}

function bug(group, open) {
  const [first] = group;
  const { cause, resembles } = headings.get(first.group);
  const remarks = [first.transition && first.severity, hasSeveralSides && sides(first), culpritsOf(group),
    resembles && "like a listed defect"];
  const tags = first.transition ? transition(group) : [tag(first.severity || first.outcome)];
  const summary = [...tags, make("b", {}, `${number(group.length)} × ${opsOf(group)}`),
    ` ${shortened(cause, CAUSE_LENGTH)} `, quiet(remarks.filter(Boolean).join(", "))];
  return folded(summary, () => [
    resembles && make("p", {}, `Like a listed defect: ${resembles}`),
    list(group, (row, at) => result(row, at === 0), 5),
    make("p", {}, make("a", { href: address({ group: first.group }) }, "A link to this group")),
  ], open);
}
