// The page itself. An event changes `state`, and `show` draws everything from that.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const state = { at: 0, stage: 0, view: "diff", graph: "control flow", chosen: null, reason: 0 };
const VIEWS = ["before", "diff", "after"], GRAPHS = ["control flow", "dominators"];
const NAME = /(%"[^"]*"|%[-\w.$]+)/;
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// A stage is the input or a pass, with the versions of the function before and after it.
for (const f of data.functions) {
  for (const version of f.versions) {
    version.values = new Map(version.facts.values.map((at) => [data.values[at].name, data.values[at]]));
    version.loops = new Map(version.facts.loops.map((loop) => [loop.header, loop]));
    version.depths = new Map();
    for (const [index, { name, header, parent }] of version.blocks.entries()) {
      const around = version.blocks[header === index ? parent : header];
      version.depths.set(name, (version.depths.get(around?.name) ?? 0) + (header === index));
    }
  }
  // Decisions come before refusals, so that their numbers run from 1.
  for (const step of f.passes) {
    const sorted = step.remarks.toSorted((a, b) => b.done - a.done);
    const places = new Map(sorted.map((remark, index) => [remark, index]));
    for (const row of step.diff ?? []) row.remark = places.get(step.remarks[row.remark]);
    step.remarks = sorted;
  }
  let count = 0;
  const input = { pass: "input", about: "the function as it was read", remarks: [] };
  f.stages = [input, ...f.passes].map((step) =>
    ({ ...step, cost: [step.before, step.after], before: f.versions[count], after: f.versions[step.changed ? ++count : count] }));
}

const stages = () => data.functions[state.at].stages;
const stage = () => stages()[state.stage];
const version = () => (state.view === "before" ? stage().before : stage().after);
const namesIn = (text) => text.split(NAME).filter((_, index) => index % 2);
const isLabel = (text) => !text.startsWith(" ");
const definedBy = (text) => (isLabel(text) ? `%${text.slice(0, -1)}` : text.startsWith("  %") && namesIn(text)[0]);
const bare = (text) => text.replace(/(, ![\w.]+ !\d+)+$/, "");

// The lines on show. Each knows its version, whose facts it shows.
function lines() {
  const { diff, before, after } = stage(), hidden = { before: "added", after: "removed" }[state.view];
  const rows = diff ?? after.lines.map((text) => ({ change: "same", text }));
  return rows.filter((row) => row.change !== hidden).map((row) => {
    const isOld = state.view === "before" || row.change === "removed";
    return { ...row, text: bare(row.text), version: isOld ? before : after };
  });
}

const isChosen = (name) => state.chosen?.name === name;

// The same value or block in the version on show, if it is there.
function counterpart({ name }) {
  const to = version(), isParameter = to.parameters.some((text) => namesIn(text).at(-1) === name);
  return isParameter || to.lines.some((text) => definedBy(text) === name) ? { name, version: to } : null;
}

// A reason speaks of the version before its pass.
const subjectOfReason = () => ({ name: namesIn(stage().remarks[state.reason]?.subject ?? "")[0], version: stage().before });
const usesOf = ({ name, version }) =>
  version.lines.filter((text) => !isLabel(text) && namesIn(text).slice(definedBy(text) ? 1 : 0).includes(name));

function update(change, scrollTo) {
  Object.assign(state, change);
  if (change.view && state.chosen) state.chosen = counterpart(state.chosen);
  show();
  for (const selector of scrollTo ?? []) reveal(document.querySelector(selector));
}

// Brings an element that is out of sight to the middle of its panel.
function reveal(element) {
  const panel = element?.closest("#code, #graph, #reasons")?.getBoundingClientRect();
  if (!panel) return;
  const { top, bottom, left, right } = element.getBoundingClientRect();
  const isInSight = top >= panel.top && bottom <= panel.bottom && left >= panel.left && right <= panel.right;
  if (!isInSight) element.scrollIntoView({ block: "center", inline: "center" });
}

const goTo = (change) => update({ chosen: null, reason: 0, ...change }, ["#graph .node", "#graph .touched", "#code .lit"]);
const choose = (name, from = version()) => update({ chosen: { name, version: from } }, ["#graph .node.chosen", "#code .defined.chosen"]);

function tabs(id, names, key) {
  const tab = (name) => html("button", { class: classes({ on: state[key] === name }), onclick: () => update({ [key]: name }) }, name);
  $(id).replaceChildren(...names.map(tab));
}

function showPasses() {
  const list = [];
  let fold = null;
  stages().forEach(({ pass, changed, idle, diff = [], remarks }, index) => {
    const count = (change) => diff.filter((row) => row.change === change).length, on = index === state.stage;
    const effect = changed ? `+${count("added")} −${count("removed")}` : remarks.length > 0 && plural(remarks.length, "refusal");
    const button = html("button", { class: classes({ on, changed: changed || !index }), onclick: () => goTo({ stage: index }) },
      pass, effect && html("small", {}, effect));
    if (!idle) return (fold = null), list.push(button);
    if (!fold) list.push((fold = html("details", {}, html("summary", {}))));
    fold.append(button);
    fold.open ||= on;
    fold.firstChild.textContent = `${fold.children.length - 1} idle`;
  });
  $("passes").replaceChildren(...list);
  $("passes").querySelector(".on").scrollIntoView({ block: "nearest" });
}

// What stands beside a line: the trips of a loop, or the formula of a value that moves.
function remarkBeside({ text, version, change }) {
  const name = definedBy(text), loop = version.loops.get(name), value = version.values.get(name);
  if (change === "removed" && state.view === "diff") return null;
  if (loop) return loop.trips ? `trips: ${loop.trips}` : "trips: unknown";
  return value?.expression?.startsWith("{") && `= ${value.formula}`;
}

function showCode(shown) {
  const refused = stage().remarks[state.reason]?.done === false ? subjectOfReason().name : null;
  let depth = 0;
  const line = (row) => {
    const { text, change, version } = row, defined = definedBy(text);
    if (isLabel(text)) depth = version.depths.get(defined) ?? 0;
    const reason = change === "same" ? null : (row.remark ?? stage().remarks.length);
    const token = (name, shownAs, isDefined) => {
      const subject = { name, version }, block = version.depths.has(name);
      const kinds = classes({ name: true, block, defined: isDefined, chosen: isChosen(name) });
      const onclick = (event) => (event.stopPropagation(), update({ chosen: subject }, ["#graph .node.chosen"]));
      return Object.assign(html("span", { class: kinds, onclick }, shownAs), { subject });
    };
    const parts = isLabel(text) ? token(defined, text, true)
      : text.split(NAME).map((part, index) => (index % 2 ? token(part, part, index === 1 && defined) : part));
    const beside = remarkBeside(row), lit = reason === state.reason || defined === refused;
    const isNumbered = reason !== null && reason < stage().remarks.length;
    return html("div", { class: classes({ line: true, [change]: true, label: isLabel(text), lit }), onclick: () => reason !== null && update({ reason }, ["#reasons .lit"]) },
      html("span", { class: "gutter" }, isNumbered && html("span", { class: "badge" }, `${reason + 1}`), { added: "+", removed: "−" }[change]),
      Array.from({ length: Math.min(depth, 8) }, () => html("span", { class: "depth" })),
      html("span", { class: "text" }, parts, beside && ["  ", html("span", { class: "aside" }, beside)]));
  };
  const name = data.functions[state.at].name;
  const signature = html("div", { class: "line label" }, html("span", { class: "gutter" }), 
    html("span", { class: "text" }, `@${name}(${version().parameters.join(", ")})`));
  $("code").replaceChildren(html("div", {}, signature, shown.map(line)));
}

// Backticks mark code, unless they are in a quoted name.
const prose = (text) => text.split(/([%@]"[^"]*")|`((?:[%@]"[^"]*"|[^`])*)`/)
  .map((part = "", index) => (index % 3 === 2 && part ? html("code", {}, part) : part));
const place = (position) => position && html("small", {}, ` (${position.origin ?? `line\u00a0${position.line}`})`);
const details = (notes) => notes?.length > 0 && html("ul", {}, notes.map((note) => html("li", { class: note.topic },
  note.topic + (["because", "where"].includes(note.topic) ? " " : ": "), prose(note.text), place(note.position), details(note.details))));

function showReasons() {
  const { remarks, diff = [], pass, about, idle } = stage();
  const item = (reason, mark, refused, ...content) =>
    html("li", { class: classes({ lit: reason === state.reason, refused }), onclick: () => update({ reason }, ["#code .lit"]) },
      mark && html("span", { class: "badge" }, mark), html("div", {}, content));
  const items = remarks.map(({ done, subject, text, position, notes }, index) =>
    item(index, done ? `${index + 1}` : "!", !done, html("code", {}, html("b", {}, subject)), done ? ": " : " is left alone: ", prose(text), place(position), details(notes)));
  if (diff.some((row) => row.change !== "same" && row.remark === undefined)) {
    const which = remarks.some((remark) => remark.done) ? "The lines with no number" : "These changes";
    items.push(item(remarks.length, null, false, `${which} are the routine work of ${pass}: to ${about}.`));
  }
  if (idle) items.push(item(0, null, false, "No change: ", prose(idle), "."));
  $("reasons").replaceChildren(...items);
}

const loopAround = ({ name, version: { blocks, values } }) =>
  values.get(name)?.loop ?? blocks[blocks.find((block) => block.name === name)?.header]?.name;

// What is chosen; or else the loop that the reason is about, or the one with most trips in the run.
function focusOfFacts() {
  const loops = version().trace?.loops ?? [], trips = most(loops.map((loop) => loop.trips));
  const busiest = loops.find((loop) => loop.trips === trips)?.header ?? version().facts.loops[0]?.header;
  const around = loopAround(subjectOfReason());
  const name = version().loops.has(around) ? around : busiest;
  return state.chosen ?? { name, version: version() };
}

function showFacts(focus) {
  const { name, version } = focus, loop = version.loops.get(name), facts = loop ?? version.values.get(name);
  if (!name) return $("facts").replaceChildren(html("small", {}, "No loop is here. Click a value to see its formula and its uses."));
  const rows = (facts?.notes ?? []).map(({ topic, text, position, details: more }) =>
    [html("dt", {}, topic), html("dd", {}, prose(text), place(position), details(more))]);
  const uses = usesOf(focus).map((text) => html("code", {}, bare(text).trim()));
  if (!loop) rows.push([html("dt", {}, "used by"), html("dd", {}, uses.length ? uses : "nothing")]);
  $("facts").replaceChildren(html("h3", {}, loop ? `loop ${name}` : (facts?.instruction ?? name), place(facts?.position)), html("dl", {}, rows));
}

function showPlots({ name, version }) {
  const { trace } = version, header = loopAround({ name, version });
  const loop = trace?.loops.find((loop) => loop.header === header);
  $("plots").hidden = !loop;
  if (!loop) return;
  const rows = loop.rows.filter((row, index) => row.index === index);
  const figures = loop.columns.map((column, index) => {
    const plot = drawPlot(rows, index), caption = column.formula ? `${column.name} = ${column.formula}` : column.name;
    return plot && html("figure", { class: classes({ chosen: column.name === name }), title: caption, onclick: () => choose(column.name, version) },
      html("figcaption", {}, caption), plot);
  });
  const extent = rows.length < loop.trips ? `the first ${rows.length} of ${loop.trips} trips` : plural(loop.trips, "trip");
  const legend = loop.trips ? `${extent}; lines are formulas, dots the run` : "this run does not enter the loop; -trace picks another";
  $("plots").replaceChildren(html("h3", {}, `${header}`, html("small", {}, ` in ${trace.call}`)), html("small", {}, legend), html("div", {}, figures));
}

function showGraph(shown) {
  const touched = new Set();
  let block = null;
  for (const { text, change, version: home } of shown) {
    if (isLabel(text) && home === version()) block = definedBy(text);
    if (change !== "same") touched.add(block);
  }
  const blocks = state.graph === "dominators" ? dominatorTree(version().blocks) : version().blocks;
  const marks = (name) => classes({ touched: touched.has(name), chosen: isChosen(name) });
  $("graph").replaceChildren(drawGraph(blocks, $("graph").clientWidth - 16, marks, choose));
}

function show() {
  const { pass, about, changed, cost: [before, after] } = stage(), shown = lines(), focus = focusOfFacts();
  const cost = changed && before.in_loops !== after.in_loops && ` ${before.in_loops} → ${after.in_loops} instructions in loops`;
  $("title").replaceChildren(pass, html("span", {}, cost), html("small", {}, about));
  $("title").title = about;
  $("functions").selectedIndex = state.at;
  $("tip").hidden = true;
  tabs("views", changed ? VIEWS : [], "view");
  tabs("graphs", GRAPHS, "graph");
  showPasses();
  showCode(shown);
  showReasons();
  showGraph(shown);
  showFacts(focus);
  showPlots(focus);
}

function hover({ target, clientX, clientY }) {
  const { subject } = target;
  for (const token of $("code").querySelectorAll(".name")) token.classList.toggle("hovered", subject?.name === token.subject.name);
  $("tip").hidden = !subject;
  if (!subject) return;
  const { expression, formula } = subject.version.values.get(subject.name) ?? {};
  const forms = new Set([subject.name, expression, formula].filter(Boolean));
  $("tip").textContent = `${[...forms].join("\n= ")}\n${plural(usesOf(subject).length, "use")}`;
  Object.assign($("tip").style, { left: `${clientX + 12}px`, top: `${clientY + 16}px` });
}

function stepStage(by) {
  let next = state.stage + by;
  while (stages()[next]?.idle) next += by;
  if (stages()[next]) goTo({ stage: next });
}

function stepValue(by) {
  const subjects = [...$("code").querySelectorAll(".defined")].map((token) => token.subject);
  const at = subjects.findIndex(({ name, version }) => name === state.chosen?.name && version === state.chosen.version);
  const next = subjects[Math.max(0, at + by)];
  if (next) choose(next.name, next.version);
}

const goToFunction = (at) => data.functions[at] && goTo({ at, stage: 0 });

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const KEYS = {
  ArrowLeft: () => stepStage(-1),
  ArrowRight: () => stepStage(1),
  ArrowUp: () => stepValue(-1),
  ArrowDown: () => stepValue(1),
  "[": () => goToFunction(state.at - 1),
  "]": () => goToFunction(state.at + 1),
  b: () => update({ view: "before" }),
  d: () => update({ view: "diff" }),
  a: () => update({ view: "after" }),
  r: () => update({ reason: (state.reason + 1) % ($("reasons").children.length || 1) }, ["#reasons .lit", "#code .lit"]),
  g: () => update({ graph: GRAPHS.find((name) => name !== state.graph) }),
  t: switchTheme,
  Escape: () => update({ chosen: null }),
};

document.title = `${data.file} · mir-opt`;
$("file").textContent = data.file.split(/[\\/]/).at(-1);
$("theme").onclick = switchTheme;
$("left-out").hidden = !data.left_out.length;
$("left-out").firstChild.textContent = `${plural(data.left_out.length, "function")} left out for size; -func=NAME shows one`;
$("left-out").lastChild.textContent = data.left_out.map((name) => `@${name}`).join(" ");
if (data.functions.length) {
  $("functions").replaceChildren(...data.functions.map(({ name }) => html("option", {}, `@${name}`)));
  $("functions").onchange = ({ target }) => (goToFunction(target.selectedIndex), target.blur());
  $("code").onmouseover = $("code").onmouseleave = hover;
  document.onkeydown = (event) => {
    if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
    event.preventDefault();
    KEYS[event.key]();
  };
  show();
} else {
  $("title").textContent = "There is no function to show.";
}
