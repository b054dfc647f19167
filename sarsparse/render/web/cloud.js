// The 3D cloud. Each tier of probability has a trace of points and one of outlines; the marks come last.

const cloud = {
  marked: null, // the selected ambiguity
  eye: null, // of the last camera button
  turns: 1, // counts those buttons' clicks: Plotly keeps the reader's own camera until this changes
  queued: null, // the frame that will redraw
  summary: "", // what the readout says when nothing is pointed at
};
const MOST_LIVE = 5000; // a larger cloud is redrawn when the slider is let go
const GLYPHS = { circle: "●", square: "■", diamond: "◆" };

// The table on show, and the rows of it that belong to the chosen look.
function cloudSource() {
  const table = byId("source").value === "fused" ? data.fused : data.rows;
  const [rows, look] = [[...table.x.keys()], chosenLook()];
  return { table, rows: look === null ? rows : rows.filter((row) => table.look[row] === look) };
}

// The number of the one look on show, or null for all.
function chosenLook() {
  const look = Number(byId("source").value);
  return Number.isNaN(look) ? null : look;
}

// A value for each row, and the colour axis that turns values into colours.
function colouring(table, rows) {
  const scale = data.scales[byId("colour").value];
  if (!scale) {
    const icons = Object.values(data.icons).sort((a, b) => a.code - b.code);
    const colorscale = icons.map((icon) => [icon.code / 2, icon.colour]);
    const axis = { colorscale, cmin: 0, cmax: 2, showscale: false };
    return { value: (row) => data.icons[table.bounce[row]].code, axis };
  }
  const values = table[scale.column];
  const likely = rows.filter((row) => table.probability[row] >= 0.5);
  const [low, high] = rows.length ? extent((likely.length ? likely : rows).map((row) => values[row])) : [0, 0];
  const pad = low === high ? 0.5 : 0;
  const colorbar = { title: { text: scale.label, side: "right" }, thickness: 10, len: 0.55, outlinewidth: 0, x: 0.92 };
  return {
    value: (row) => values[row],
    axis: { colorscale: scale.stops, cmin: low - pad, cmax: high + pad, colorbar },
  };
}

const columns = (places) => Object.fromEntries(AXES.map((axis, i) => [axis, places.map((place) => place[i])]));
const GAP = [null, null, null]; // breaks a trace between two outlines
const markedMembers = () => (cloud.marked?.options ?? []).flatMap((option) => option.members);

function tierTraces(table, rows, tier, paint, size) {
  const place = (row) => AXES.map((axis) => table[axis][row]);
  const drawn = rows.filter((row) => table.paths[row]);
  const points = rows.filter((row) => !table.paths[row]);
  const owners = [...points, ...drawn.flatMap((row) => [row, row])];
  const symbol = owners.map((row) => data.icons[table.bounce[row]].symbol);
  const shared = { type: "scatter3d", name: tier.name, opacity: tier.opacity };
  const sizeOf = (row, i) => size * Math.sqrt(0.15 + 0.85 * table.probability[row]) * (symbol[i] === "circle" ? 1 : 0.8);
  const icons = {
    ...shared,
    ...columns([...points.map(place), ...drawn.flatMap((row) => [table.paths[row][0], table.paths[row].at(-1)])]),
    mode: "markers",
    customdata: owners,
    hoverinfo: "none",
    marker: {
      symbol,
      size: owners.map(sizeOf),
      color: owners.map(paint.value),
      coloraxis: "coloraxis",
      opacity: 1,
      line: { width: 0 },
    },
  };
  const { colorscale, cmin, cmax } = paint.axis;
  const bars = {
    ...shared,
    ...columns(drawn.flatMap((row) => [...table.paths[row], GAP])),
    mode: "lines",
    hoverinfo: "skip",
    line: { width: 8, color: drawn.flatMap((row) => Array(table.paths[row].length + 1).fill(paint.value(row))), colorscale, cmin, cmax },
  };
  return [icons, bars];
}

// A ring round every member of the selected ambiguity's explanations, and its outline.
function markTraces() {
  const members = markedMembers();
  const shared = { type: "scatter3d", hoverinfo: "skip" };
  return [
    { ...shared, name: "marks", mode: "markers", ...columns(members), marker: { symbol: "circle-open", size: 13, color: MARK } },
    { ...shared, mode: "lines", ...columns(members.flatMap((one) => [...pathOf(one), GAP])), line: { width: 4, color: MARK } },
  ];
}

// Labels fan out in the order of their heights, so that they do not cross.
function markLabels() {
  const labels = (cloud.marked?.options ?? []).flatMap(({ members, probability }, index) =>
    members.slice(0, 1).map(([x, y, z]) => ({ x, y, z, text: `${LETTERS[index]} ${percent(probability)}` })),
  );
  return labels.sort((a, b) => b.z - a.z).map((label, place) => ({
    ...label,
    ax: -65,
    ay: -35 + (70 * place) / Math.max(labels.length - 1, 1),
    standoff: 11, arrowhead: 0, arrowwidth: 1, arrowcolor: MARK,
    bgcolor: MARK, borderpad: 3, font: { color: "white", size: 13 },
  }));
}

function meshTraces() {
  if (!data.mesh) return [];
  const [[x, y, z], [i, j, k]] = data.mesh;
  return [{ type: "mesh3d", x, y, z, i, j, k, color: "#9aa3ab", opacity: 0.18, flatshading: true, hoverinfo: "skip" }];
}

// The box at true aspect, grown to hold any rival that lies outside it.
function scene(box) {
  const ranges = box.map((ends, i) => extent([...ends, ...markedMembers().map((one) => one[i])]));
  const sides = [...ranges.map(([low, high]) => high - low), data.radius];
  const longest = Math.max(...sides);
  const square = cloud.eye.some((part) => Math.abs(part) > 1.8); // looking along an axis
  const zoom = square ? 1.5 : (2.05 * longest) / Math.hypot(...sides);
  const layout = { aspectmode: "manual", aspectratio: {}, annotations: markLabels(), uirevision: cloud.turns };
  ranges.forEach(([low, high], i) => {
    const pad = 0.02 * longest;
    const silent = low === high || (square && Math.abs(cloud.eye[i]) > 1);
    layout.aspectratio[AXES[i]] = (zoom * (high - low + 2 * pad)) / longest;
    layout[`${AXES[i]}axis`] = {
      range: [low - pad, high + pad],
      title: { text: silent || square ? "" : `${AXES[i]} (m)` },
      tickprefix: square ? `${AXES[i]} = ` : "", // seen square on, a title would cover the ticks
      showticklabels: !silent,
      tickangle: 0,
      nticks: Math.max(Math.round((8 * (high - low)) / longest), 3),
      gridcolor: "#dcdcd6", zeroline: false, showspikes: false,
      showbackground: i === 2, backgroundcolor: "#f6f6f2",
    };
  });
  const [x, y, z] = cloud.eye;
  const pose = { eye: { x, y, z }, center: { x: 0, y: 0, z: square ? 0 : -0.08 }, up: { x: 0, y: 0, z: 1 } };
  return { ...layout, camera: { ...pose, projection: { type: "orthographic" } } };
}

function drawLegend(table, rows) {
  const byBounce = byId("colour").value === "bounce";
  const kinds = new Set(rows.map((row) => table.bounce[row]));
  const examples = { odd: " (plate, corner)", even: " (wall on ground)", "": "" };
  const entry = (glyph, words, colour = SOFT) => html("span", {}, html("i", { style: `color:${colour}` }, glyph), words);
  const entries = ["odd", "even", ""].filter((kind) => kinds.has(kind)).map((kind) => {
    const icon = data.icons[kind];
    return entry(GLYPHS[icon.symbol], icon.label + examples[kind], byBounce ? icon.colour : SOFT);
  });
  const shaped = new Set(rows.filter((row) => table.shapes[row]).map((row) => table.shapes[row].split(",")[0]));
  if (shaped.size) entries.push(entry("━━", `${[...shaped].join(" or ")}, with its bounce at the ends`));
  byId("legend").replaceChildren(...entries);
}

function drawCloud() {
  const { table, rows } = cloudSource();
  const least = Number(byId("least").value);
  const shown = rows.filter((row) => table.probability[row] >= least);
  const paint = colouring(table, rows);
  const size = Math.min(Math.max(46 / (rows.length + 1) ** 0.27, 4), 15);
  const tierOf = (row) => data.tiers.find((tier) => table.probability[row] >= tier.least);
  const traces = data.tiers.flatMap((tier) =>
    tierTraces(table, shown.filter((row) => tierOf(row) === tier), tier, paint, size),
  );
  // Two unseen corners keep the box on show when nothing is in it.
  const corners = [0, 1].map((end) => table.box.map((ends) => ends[end]));
  const frame = { type: "scatter3d", mode: "markers", ...columns(corners), opacity: 0, hoverinfo: "skip" };
  cloud.summary = `Showing ${whole(shown.length)} of ${whole(rows.length)} scatterers.`;
  byId("readout").textContent = cloud.summary;
  drawLegend(table, rows);
  const layout = { ...PAGE, margin: { l: 0, r: 0, t: 0, b: 0 }, scene: scene(table.box), coloraxis: paint.axis };
  const drawn = [frame, ...meshTraces(), ...traces, ...markTraces()].filter((trace) => trace.x.length);
  return Plotly.react("cloud", drawn, layout, PLOT);
}

// However many changes arrive between two frames, draw once.
function redrawCloud() {
  cloud.queued ??= requestAnimationFrame(() => {
    cloud.queued = null;
    drawCloud();
  });
}

function describeRow(row) {
  const { table } = cloudSource();
  const coordinate = (axis) => {
    const error = table[`sigma_${axis}`][row];
    const digits = DIGITS + 1;
    return `${axis} ${table[axis][row].toFixed(digits)}${error === null ? "" : ` ± ${error.toFixed(digits)}`}`;
  };
  return [
    data.weighted && `Probability ${percent(table.probability[row])}`,
    table.shapes[row],
    `${AXES.map(coordinate).join(", ")} m`,
    table.snr_db[row] !== null && `SNR ${table.snr_db[row].toFixed(0)} dB`,
    data.icons[table.bounce[row]].label,
    table.looks ? `looks: ${table.looks[row]}` : data.looks.length > 1 && `look ${table.look[row]}`,
  ].filter(Boolean).join(" · ");
}

async function startCloud() {
  const sources = data.looks.map((look) => [look.look, `look ${lookName(look)}`]);
  sources.unshift(...(data.fused ? [["fused", "all looks, fused"]] : []), ["rows", "all looks, unfused"]);
  byId("source").append(...sources.map(([value, words]) => html("option", { value }, words)));
  for (const id of ["least", "colour", "source"]) byId(id).addEventListener("change", redrawCloud);
  byId("least").addEventListener("input", () => {
    byId("least-value").textContent = percent(Number(byId("least").value));
    if (cloudSource().rows.length <= MOST_LIVE) redrawCloud();
  });
  const eyeOf = (button) => button.dataset.eye.split(",").map(Number);
  for (const button of byId("cameras").children) {
    button.addEventListener("click", () => {
      Object.assign(cloud, { eye: eyeOf(button), turns: cloud.turns + 1 });
      redrawCloud();
    });
  }
  const [low, high] = data.rows.box[2];
  cloud.eye = eyeOf(byId("cameras").children[low === high ? 1 : 0]); // a flat cloud starts from the top
  const plot = await drawCloud();
  plot.on("plotly_hover", ({ points }) => (byId("readout").textContent = describeRow(points[0].customdata)));
  plot.on("plotly_unhover", () => (byId("readout").textContent = cloud.summary));
}
