// Elements, graphs and plots. A string only ever becomes a text node or an attribute's value.

function build(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

const NODE_HEIGHT = 24, STUB = 9, ROW_GAP = 29, GAP = 14, MARGIN = 10, LANE = 14, MAX_LABEL = 22;
const label = (name) => (name.length > MAX_LABEL + 1 ? `${name.slice(1, MAX_LABEL)}…` : name.slice(1));

// Lays out blocks in rows, from the innermost loop outwards. A finished loop is one *box* to the
// region around it, just as a block is: it has a size, a point where edges come in, and a point on
// its bottom for each target that it leads to. So loops never overlap, and no edge runs through one.
function layOut(blocks) {
  const shapes = { nodes: [], regions: [], edges: [], labels: [] };
  const members = new Map([[null, []]]);
  blocks.forEach((block, index) => {
    if (block.header !== index) return members.get(block.header).push(index);
    members.get(block.parent).push(index);
    members.set(index, [index]);
  });
  const move = (box, x, y) => box.points.forEach((point) => ((point.x += x), (point.y += y)));

  function blockBox(index) {
    const { name, successors, header } = blocks[index];
    const width = 16 + 7.3 * label(name).length, entry = { x: width / 2, y: 0 };
    // The back edge runs up the left side, so it starts on the left, and exits on the right.
    const side = (to) => (to === header ? -1 : +(blocks[to].header !== header && blocks[to].parent !== header));
    const targets = [...new Set(successors)].sort((a, b) => side(a) - side(b));
    const exits = targets.map((to, at) => ({ to, x: (width * (at + 1)) / (targets.length + 1), y: NODE_HEIGHT }));
    const node = { index, width, x: 0, y: 0 };
    shapes.nodes.push(node);
    if (blocks[index].conditional) exits.forEach((at) => shapes.labels.push([at, "TF"[successors.indexOf(at.to)], node]));
    return { width, height: NODE_HEIGHT, entry, exits, node, points: [node, entry, ...exits] };
  }

  // The point of an edge on its way past a row. Edges to one target share it.
  function waypoint(to) {
    const entry = { x: 0, y: 0 }, exit = { to, x: 0, y: 0 };
    return { width: 0, height: 0, entry, exits: [exit], points: [entry, exit], sources: [] };
  }

  // Puts each box under its sources. Boxes that would overlap are pooled, and share the shift; waypoints
  // weigh next to nothing, so a chain of blocks stays straight.
  function placeRow(row) {
    const mean = (numbers) => sum(numbers) / (numbers.length || 1);
    for (const box of row) {
      const centres = box.height ? box.sources.map((at) => at.centre).filter(Number.isFinite) : [];
      box.order = mean(box.sources.map((at) => at.x));
      box.wish = centres.length ? mean(centres) : box.order;
    }
    const pools = [];
    for (const box of row.sort((a, b) => a.order - b.order)) {
      let pool = { boxes: [box], weight: box.height + 0.01, width: box.width + GAP, left: box.wish - box.entry.x };
      for (let last; (last = pools.at(-1)) && last.left + last.width > pool.left; pools.pop()) {
        const boxes = [...last.boxes, ...pool.boxes], weight = last.weight + pool.weight;
        const left = (last.left * last.weight + (pool.left - last.width) * pool.weight) / weight;
        pool = { boxes, weight, width: last.width + pool.width, left };
      }
      pools.push(pool);
    }
    for (let { boxes, left } of pools) for (const box of boxes) (box.left = left), (left += box.width + GAP);
  }

  function regionBox(header) {
    const boxes = new Map(), rows = [];
    for (const index of members.get(header)) {
      const isLoop = index !== header && members.has(index);
      boxes.set(index, { ...(isLoop ? regionBox(index) : blockBox(index)), rank: 0, sources: [] });
    }
    // Only an irreducible cycle has an edge that leads upwards and is no back edge.
    const strays = [];
    for (const [index, box] of boxes) {
      box.exits = box.exits.filter((exit) => {
        const target = exit.to !== header && boxes.get(exit.to);
        if (target && exit.to <= index) return !strays.push([exit, target.entry]);
        if (target) target.rank = Math.max(target.rank, box.rank + 1);
        return true;
      });
      (rows[box.rank] ??= []).push(box);
    }
    let [top, arriving] = [0, []];
    for (const [rank, row] of rows.entries()) {
      const passing = new Map();
      for (const exit of arriving) {
        const target = boxes.get(exit.to), isHere = target?.rank === rank;
        if (!isHere && !passing.has(exit.to)) passing.set(exit.to, waypoint(exit.to));
        const box = isHere ? target : passing.get(exit.to);
        box.sources.push(exit);
        shapes.edges.push({ from: exit, to: box.entry, tip: isHere && box.node });
      }
      row.push(...passing.values());
      placeRow(row);
      const height = most(row.map((box) => box.height));
      row.forEach((box) => move(box, box.left, top));
      // Each edge goes straight down to the floor of its row before it bends.
      arriving = row.flatMap((box) => box.exits.map((exit) => {
        const floor = { to: exit.to, x: exit.x, y: top + height + STUB, centre: box.node && box.left + box.width / 2 };
        shapes.edges.push({ from: box.height ? exit : box.entry, to: floor });
        box.points.push(floor);
        return floor;
      }));
      top += height + ROW_GAP;
    }
    strays.forEach(([from, to]) => shapes.edges.push({ from, to, tip: true }));

    const all = rows.flat(), box = { points: all.flatMap((box) => box.points) };
    const left = least(all.map((box) => box.left)), right = most(all.map((box) => box.left + box.width));
    const lane = header === null ? 0 : LANE;
    move(box, MARGIN + lane - left, MARGIN);
    box.width = right - left + 2 * MARGIN + lane;
    box.height = top - ROW_GAP + 2 * MARGIN + lane;
    if (header === null) return box;

    const { entry, node } = boxes.get(header), region = { header, x: 0, y: 0, width: box.width, height: box.height };
    shapes.regions.unshift(region);
    box.entry = { x: entry.x, y: 0 };
    shapes.edges.push({ from: box.entry, to: entry, tip: true });
    box.exits = [];
    for (const from of arriving) {
      if (from.to === header) shapes.edges.push({ from, region, node });
      else shapes.edges.push({ from, to: box.exits[box.exits.push({ ...from, y: box.height }) - 1] });
    }
    box.points.push(region, box.entry, ...box.exits);
    return box;
  }
  return { ...regionBox(null), ...shapes };
}

function drawEdge({ from, to, tip, region, node }) {
  if (region) {
    const x = region.x + LANE * 0.8, bottom = region.y + region.height - 7, y = node.y + NODE_HEIGHT / 2;
    const d = `M${from.x},${from.y}V${bottom - 7}q0,7 -7,7H${x + 7}q-7,0 -7,-7V${y + 6}q0,-6 6,-6H${node.x - 5}`;
    return [svg("path", { class: "edge back", d }), svg("path", { class: "edge back tip", d: `M${node.x},${y}l-7,-4v8z` })];
  }
  const end = to.y - (tip ? 5 : 0), bend = to.y < from.y ? 50 : (end - from.y) * 0.6;
  const d = `M${from.x},${from.y}C${from.x},${from.y + bend} ${to.x},${end - bend} ${to.x},${end}`;
  return [svg("path", { class: "edge", d }), tip && svg("path", { class: "edge tip", d: `M${to.x},${to.y}l-3.5,-6h7z` })];
}

// `blocks` as SVG, about `room` pixels wide. `marks` gives the classes of a block's name.
function drawGraph(blocks, room, marks, choose) {
  const { width, height, nodes, regions, edges, labels } = layOut(blocks);
  const scale = Math.min(1.35, Math.max(0.65, room / width));
  const shape = (kind, index, rect, ...rest) => {
    const { name } = blocks[index];
    const attributes = { class: `${kind} ${marks(name)}`, onclick: () => choose(name) };
    return svg("g", attributes, svg("title", {}, kind === "region" ? `loop ${name}` : name), svg("rect", rect), rest);
  };
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale },
    regions.map(({ header, ...rect }) => shape("region", header, { ...rect, rx: 10 })),
    edges.map(drawEdge),
    nodes.map(({ index, x, y, width }) => shape("node", index, { x, y, width, height: NODE_HEIGHT, rx: 5 },
      svg("text", { x: x + width / 2, y: y + 16 }, label(blocks[index].name)))),
    labels.map(([{ x, y }, text, node]) =>
      svg("text", { class: "minor", x: x + (x < node.x + node.width / 2 ? -7 : 7), y: y + 10 }, text)));
}

// The blocks again, with the edges of the dominator tree and no loops.
function dominatorTree(blocks) {
  const tree = blocks.map(({ name }) => ({ name, successors: [], header: null, parent: null }));
  blocks.forEach(({ idom }, index) => tree[idom]?.successors.push(index));
  return tree;
}

// A number as itself, an address such as `buffer0+16` as its offset, and poison as NaN.
function magnitude(text) {
  const address = /^(?:buffer\d+|@.*?)([+-]\d+)?$/.exec(text);
  return address ? +(address[1] ?? 0) : Number(text?.replace("stack@", "") ?? NaN);
}

// One value over the first trips: a line for its formula, and a dot for what the run computed.
function drawPlot(rows, column) {
  const [left, right, top, bottom] = [36, 164, 7, 58];
  const cells = rows.map((row) => row.cells[column] ?? {});
  const numbers = cells.flatMap((cell) => [cell.predicted, cell.observed].map(magnitude)).filter(Number.isFinite);
  if (!numbers.length) return null;
  const [low, high] = [least(numbers), most(numbers)];
  const x = (at) => left + 5 + ((right - left - 5) * at) / (rows.length - 1 || 1);
  const y = (text) => bottom - 4 - ((bottom - top - 4) * (magnitude(text) - low)) / (high - low || 1);
  const short = (number) => (Math.abs(number) < 1e4 ? `${+number.toPrecision(4)}` : number.toExponential(0).replace("+", ""));
  const line = cells.map(({ predicted }, at) => {
    const isJoined = rows[at].trip > 0 && Number.isFinite(y(cells[at - 1]?.predicted));
    return Number.isFinite(y(predicted)) ? `${isJoined ? "L" : "M"}${x(at)},${y(predicted)}` : "";
  });
  const dots = cells.map(({ predicted, observed, mark }, at) => {
    const cy = [y(observed), y(predicted)].find(Number.isFinite), marked = mark || observed === "poison";
    return cy !== undefined && svg("circle",
      { class: classes({ observed: true, marked }), cx: x(at), cy, r: marked ? 3.2 : rows.length > 24 ? 1.4 : 2.2 },
      svg("title", {}, `trip ${rows[at].trip}: ${observed}${mark ? `, ${mark}` : ""}`));
  });
  return svg("svg", { viewBox: "0 0 170 64" },
    svg("path", { class: "axis", d: `M${left},${top - 4}V${bottom}H${right + 4}` }),
    [...new Set([low, high])].map((end) => svg("text", { class: "minor end", x: left - 3, y: y(`${end}`) + 3 }, short(end))),
    svg("path", { class: "predicted", d: line.join("") }), dots);
}
