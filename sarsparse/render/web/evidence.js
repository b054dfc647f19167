// The images of the data, the model and the residual, and the table of hypotheses.

function decibelRows(encoded, width) {
  const levels = Array.from(atob(encoded), (shade) => (shade.charCodeAt(0) / 255 - 1) * data.images.depth);
  return Array.from({ length: levels.length / width }, (_, row) => levels.slice(row * width, (row + 1) * width));
}

// The outer edges of an axis's cells. A single cell is 1 m wide.
function edges({ values }) {
  const half = values.length > 1 ? (values[1] - values[0]) / 2 : 0.5;
  return [values[0] - half, values.at(-1) + half];
}

// One row of panels for each view, at true aspect, which zoom together.
function drawView(view, holder) {
  const { titles, stops, depth } = data.images;
  const [across, up] = [edges(view.across), edges(view.up)];
  const first = view === data.images.views[0];
  const margin = { l: 80, r: 90, t: first ? 40 : 6, b: 46, autoexpand: false };
  const panel = (0.96 * (byId("images").clientWidth - margin.l - margin.r)) / titles.length;
  const height = Math.min(Math.max((panel * (up[1] - up[0])) / (across[1] - across[0]), 40), 440);
  const axis = { showgrid: false, zeroline: false, ticks: "outside", ticklen: 3, constrain: "domain" };
  const colorbar = { title: { text: "dB", side: "right" }, thickness: 10, outlinewidth: 0 };
  const layout = {
    ...PAGE,
    margin,
    height: height + margin.t + margin.b,
    coloraxis: { colorscale: stops, cmin: -depth, cmax: 0, colorbar, showscale: first },
    yaxis: { ...axis, range: up, scaleanchor: "x", title: { text: `<b>${view.name}</b><br>${view.up.name} (m)` } },
    annotations: [],
  };
  const traces = titles.map((title, index) => {
    const [suffix, start] = [index ? index + 1 : "", (index * 1.02) / titles.length];
    const label = { text: `${view.across.name} (m)`, standoff: 6 };
    layout[`xaxis${suffix}`] = { ...axis, range: across, domain: [start, start + 0.32], title: label, matches: index ? "x" : null };
    const heading = { text: `<b>${title}</b>`, font: { size: 14 }, showarrow: false, yanchor: "bottom", yshift: 4 };
    if (first) layout.annotations.push({ ...heading, xref: `x${suffix} domain`, yref: "paper", x: 0.5, y: 1 });
    return {
      type: "heatmap",
      x: view.across.values,
      y: view.up.values,
      z: decibelRows(view.layers[index], view.across.values.length),
      xaxis: `x${suffix}`,
      coloraxis: "coloraxis",
      hovertemplate: "(%{x}, %{y}) m: %{z:.0f} dB<extra></extra>",
    };
  });
  return Plotly.newPlot(holder, traces, layout, PLOT);
}

function startImages() {
  return Promise.all(data.images.views.map((view) => drawView(view, byId("images").appendChild(html("div", {})))));
}

function oddsAgainst(logOdds) {
  const odds = Math.exp(-logOdds);
  return odds > 1e6 ? "over a million to 1" : `${whole(Number(odds.toPrecision(2)))} to 1`;
}

function listHypotheses() {
  const look = data.looks[byId("look").selectedIndex];
  const rows = look.hypotheses.map((one) => {
    const bar = html("div", { class: "track" }, html("div", { style: `width:${100 * one.probability}%` }));
    const odds = one.rank > 1 ? oddsAgainst(one.log_odds) : "";
    const cells = [one.rank, percent(one.probability), bar, odds, one.count, one.difference];
    return html("tr", {}, ...cells.map((cell) => html("td", {}, cell)));
  });
  const covered = look.hypotheses.reduce((sum, one) => sum + one.probability, 0);
  byId("hypotheses").replaceChildren(...rows);
  byId("look-fit").textContent =
    `Those listed hold ${percent(covered)} of the probability. The model explains ${percent(look.explained)} ` +
    `of this look's energy, and the rest ${look.noisy ? "looks like" : "holds more than"} noise.`;
}

function startHypotheses() {
  byId("look").append(...data.looks.map((look) => html("option", {}, lookName(look))));
  byId("look").addEventListener("input", listHypotheses);
  listHypotheses();
}
