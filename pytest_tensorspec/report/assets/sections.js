// Each section is a function from the results that pass the filter to its elements.

// Those of the `words` that some result has in `field`, each with its count.
function tally(shown, field, words) {
  const groups = groupBy(shown, (row) => row[field]);
  return words.filter((word) => groups.has(word)).map((word) => [word, number(groups.get(word).length)]);
}

function cards(shown, field, words) {
  return make("div", { className: "cards" }, ...tally(shown, field, words).map(([word, count]) =>
    make("a", { className: tone(word), href: narrowed({ [field]: word }) }, make("b", {}, count), " ", titled(word))));
}

function totals(shown) {
  const failed = shown.filter(fails);
  const breakdown = (label, field, words) => {
    const links = tally(failed, field, words).map(([word, count]) =>
      make("a", { href: narrowed({ status: "failed", [field]: word }) }, `${count} ${word}`));
    return links.length ? [make("dt", {}, label), make("dd", {}, ...links)] : [];
  };
  return [cards(shown, "status", about.statuses), make("dl", {},
    ...breakdown("By outcome", "outcome", about.outcomes),
    ...breakdown("By severity", "severity", about.severities),
    ...breakdown("By culprit", "culprit", distinct(failed.map((row) => row.culprit)).sort(naturally)))];
}

function changes(shown) {
  if (!shown.some((row) => row.change)) return [];
  const groups = groupBy(shown, (row) => row.change);
  const changed = about.changes.filter((change) => tone(change) !== "neutral").flatMap((change) => groups.get(change) ?? []);
  return [make("h2", {}, "Against the baseline"), cards(shown, "change", about.changes), list(changed, (row) => result(row), 10)];
}

function failures(shown) {
  const failed = shown.filter(fails);
  const isAlone = grouped(failed).length === 1;
  const listed = (own, remark) => {
    const groups = grouped(own);
    const title = `${counted(own.length, "failure")} in ${counted(groups.length, "group")}${remark}`;
    return own.length ? [make("h2", {}, title), list(groups, (group) => bug(group, isAlone), 15)] : [];
  };
  return [...listed(failed.filter((row) => !row.alike), ""),
    ...listed(failed.filter((row) => row.alike), ", alike on both sides")];
}

// Between two logs.
function shifts(shown) {
  const byShift = groupBy(shown, (row) => row.change);
  const isAlone = grouped(shown).length === 1;
  function listed(shift) {
    const groups = grouped(byShift.get(shift));
    const isForemost = byShift.size === 1 || ["broken", "fixed"].includes(shift);
    return [make("h2", {}, `${number(byShift.get(shift).length)} ${titled(shift)}`, quiet(` in ${counted(groups.length, "group")}`)),
      list(groups, (group) => bug(group, isAlone), isForemost ? 15 : 3)];
  }
  return [cards(shown, "change", about.changes), ...about.changes.filter((shift) => byShift.has(shift)).flatMap(listed)];
}

function skips(shown) {
  const skipped = shown.filter((row) => row.status === "skipped");
  if (!skipped.length) return [];
  const groups = [...groupBy(skipped, (row) => `${sides(row)}\n${row.cause}`).values()].sort((a, b) => b.length - a.length);
  return [make("h2", {}, `${number(skipped.length)} skipped`), list(groups, (group) => {
    const [first] = group;
    const summary = [tag(first.outcome), make("b", {}, `${number(group.length)} × `), `${first.cause} `, quiet(sides(first))];
    return folded(summary, () => [list(group, (row) => result(row), 5)]);
  }, 5)];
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

function results(shown) {
  // A link to one result shows it open. A failure is open already, in its group.
  return [make("h2", {}, "All results"), list(shown, (row) => result(row, shown.length === 1 && !fails(row)))];
}

const SECTIONS = { totals, changes, shifts, failures, skips, matrix, timings, results };
