// The filter, and the page's start. The address holds the filter, as in `#status=failed&dtype=float16`, and both the
// controls and the results are drawn from it. So every view has a link, and Back returns to the one before.

const form = document.getElementById("filter");
const main = document.querySelector("main");
const MENUS = [...form.querySelectorAll("select")];
const TYPING_PAUSE_MS = rows.length > 5000 ? 150 : 0;

const currentFilter = () => Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
const address = (filter) => `#${new URLSearchParams(Object.entries(filter).filter(([, value]) => value))}`;
const narrowed = (further) => address({ ...currentFilter(), ...further });

function matching(filter) {
  const words = (filter.words ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(filter).filter((name) => name !== "words");
  const searched = (row) => (row.searched ??=
    [row.text, row.id, sides(row), row.outcome, row.severity, row.change, row.cause, row.reason, row.story,
      headings.get(row.group)?.cause].join(" ").toLowerCase());
  return rows.filter((row) =>
    chosen.every((name) => row[name] === filter[name]) && words.every((word) => searched(row).includes(word)));
}

// A menu that could set nothing apart stays hidden until a link sets it.
function fillMenu(menu) {
  const values = distinct(rows.map((row) => row[menu.name])).sort(naturally);
  menu.append(new Option(`Any ${menu.name}`, ""), ...values.filter(Boolean).map((value) => new Option(titled(value), value)));
  menu.hidden = values.length < 2;
}

function setMenu(menu, value = "") {
  // A link may name a value that no result has.
  if (![...menu.options].some((option) => option.value === value)) menu.append(new Option(value, value));
  menu.value = value;
  menu.hidden &&= !value;
  menu.classList.toggle("set", Boolean(value));
}

function drawControls(filter) {
  if (form.elements.words.value !== (filter.words ?? "")) form.elements.words.value = filter.words ?? "";
  for (const menu of MENUS) setMenu(menu, filter[menu.name]);
  const withoutControl = Object.keys(filter).filter((name) => !form.elements.namedItem(name));
  document.getElementById("chips").replaceChildren(...withoutControl.map((name) =>
    make("a", { className: "tag neutral", href: narrowed({ [name]: "" }), title: "Remove this filter" }, `${name}: ${filter[name]} ×`)));
}

function drawResults(filter) {
  const shown = matching(filter);
  document.getElementById("count").value = `${number(shown.length)} of ${counted(rows.length, "result")}`;
  if (shown.length) {
    main.replaceChildren(...about.sections.map((id) => make("section", { id }, ...SECTIONS[id](shown))));
  } else {
    const why = rows.length ? "No result passes this filter." : "There is nothing to list.";
    main.replaceChildren(make("p", { id: "nothing", className: "notice neutral" }, why));
  }
}

function draw() {
  drawControls(currentFilter());
  drawResults(currentFilter());
}

function revealResults() {
  const top = main.getBoundingClientRect().top;
  const isInView = top >= form.offsetHeight && top < innerHeight / 2;
  if (!isInView) scrollTo(0, scrollY + top - form.offsetHeight);
}

// The history's state tells an entry that was seen before from a new one, and says which control made it.
function applyControl(name, href) {
  if (href === address(currentFilter())) return;
  const goesOnTyping = name === "words" && history.state?.control === name;
  history[goesOnTyping ? "replaceState" : "pushState"]({ control: name }, "", href);
  draw();
  revealResults();
}

function followAddress() {
  const isNew = !history.state;
  draw();
  if (!isNew) return; // After Back, the browser puts the page where it was.
  history.replaceState({}, "");
  main.focus({ preventScroll: true }); // The link that had the focus has been drawn anew.
  revealResults();
}

function identicalTable({ share, columns, rows: byOp }) {
  const details = folded([`Bit-identical to the reference: ${share}`], () => [table(columns, byOp, (cells) => cells)]);
  return Object.assign(details, { id: "identical" });
}

function drawHeader() {
  if (about.title) document.title = document.querySelector("h1").textContent = about.title;
  document.getElementById("subtitle").textContent = about.subtitle;
  document.getElementById("standing").append(
    ...(about.shortfall ? [make("p", { className: "notice bad" }, `Failed: ${about.shortfall}`)] : []),
    ...about.remarks.map((line) => make("p", {}, line)),
    ...about.warnings.map((warning) => make("p", { className: "notice known" }, `Warning: ${warning}`)),
    ...(about.identical ? [identicalTable(about.identical)] : []),
  );
  if (!about.course) return;
  const course = Object.assign(document.getElementById("course"), { hidden: false });
  Object.assign(course.querySelector("pre"), { textContent: about.course.join("\n"), hidden: !about.course.length });
  // A point's tip is its tensor's name, a colon and its error.
  course.addEventListener("click", ({ target }) => {
    if (target.matches(".point")) location.hash = narrowed({ words: target.textContent.replace(/: [^:]*$/, "") });
  });
}

let pending;
form.addEventListener("input", ({ target: { name } }) => {
  const apply = () => applyControl(name, narrowed(Object.fromEntries(new FormData(form))));
  clearTimeout(pending);
  if (name === "words" && TYPING_PAUSE_MS) pending = setTimeout(apply, TYPING_PAUSE_MS);
  else apply();
});
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("clear").addEventListener("click", () => applyControl("clear", address({})));
addEventListener("popstate", followAddress);
// The bar wraps on a narrow screen, and whatever must stay clear of it needs its height.
new ResizeObserver(() => document.body.style.setProperty("--bar", `${form.offsetHeight}px`)).observe(form);

drawHeader();
MENUS.forEach(fillMenu);
draw();
history.replaceState({}, "");
