// The list of ambiguities. Cards are made a page at a time, so that a long list costs nothing.

const PAGE_OF_CARDS = 30;

// The axis along which the explanations differ most; height, where that is the question.
function tellingAxis(ambiguity) {
  const ends = ambiguity.options.flatMap((option) => option.members.flatMap(pathOf));
  const spans = AXES.map((_, i) => extent(ends.map((end) => end[i])));
  const widths = spans.map(([low, high]) => high - low);
  const widest = Math.max(...widths);
  if (widest === 0) return placeInCloud(ends[0]);
  const axis = ambiguity.words.includes("height sidelobe") ? 2 : widths.indexOf(widest);
  const pad = Math.max(0.15 * widths[axis], data.radius);
  return { axis, low: spans[axis][0] - pad, high: spans[axis][1] + pad };
}

// A lone point is shown against the height of the cloud, or along x if the cloud is flat.
function placeInCloud(place) {
  const axis = data.rows.box[2][0] < data.rows.box[2][1] ? 2 : 0;
  const [low, high] = extent([...data.rows.box[axis], place[axis] - data.radius, place[axis] + data.radius]);
  return { axis, low, high };
}

// A row for each explanation: where its members lie along one axis, and a bar for its probability.
function smallPlot(ambiguity) {
  const { axis, low, high } = tellingAxis(ambiguity);
  const [left, right, bars, fullBar, pitch] = [18, 200, 218, 105, 18];
  const across = (value) => left + ((right - left) * (value - low)) / (high - low);
  const bottom = pitch * ambiguity.options.length;
  const rows = ambiguity.options.flatMap(({ probability, members }, index) => {
    const y = pitch * (index + 0.5);
    const icons = members.map((one) => {
      const [x1, x2] = extent(pathOf(one).map((vertex) => across(vertex[axis])));
      const long = Math.abs(x2 - x1) > 9;
      return svg("line", { class: long ? "member line" : "member", x1, x2, y1: y, y2: y });
    });
    return [
      svg("text", { x: 0, y: y + 4 }, LETTERS[index]),
      members.length
        ? svg("line", { class: "rule", x1: left, x2: right, y1: y, y2: y })
        : svg("text", { x: (left + right) / 2, y: y + 4, "text-anchor": "middle", "font-style": "italic" }, "nothing"),
      ...icons,
      svg("rect", { class: "bar", x: bars, y: y - 5, width: fullBar * probability, height: 10, rx: 2 }),
      svg("text", { x: bars + fullBar * probability + 5, y: y + 4 }, percent(probability)),
    ];
  });
  const label = (x, anchor, words) => svg("text", { x, y: bottom + 11, "text-anchor": anchor, "font-size": 10 }, words);
  return svg(
    "svg",
    { viewBox: `0 0 360 ${bottom + 15}`, "aria-hidden": true },
    ...rows,
    label(left, "start", low.toFixed(DIGITS)),
    label((left + right) / 2, "middle", `${axis === 2 ? "height" : AXES[axis]} (m)`),
    label(right, "end", high.toFixed(DIGITS)),
  );
}

function card(ambiguity) {
  const details = [
    `At ${ambiguity.place}`,
    ambiguity.snr_db !== null && `SNR ${ambiguity.snr_db.toFixed(0)} dB`,
    ambiguity.coherence !== null && `coherence ${ambiguity.coherence.toFixed(2)}`,
    data.looks.length > 1 && `look\u00a0${ambiguity.look}`,
    ambiguity.fused !== null && `all looks together give A's place ${percent(ambiguity.fused)}`,
  ].filter(Boolean);
  const button = html(
    "button",
    { class: "ambiguity", "aria-pressed": cloud.marked === ambiguity },
    `${ambiguity.words}.`,
    html("small", {}, details.join(" · ")),
    smallPlot(ambiguity),
  );
  button.addEventListener("click", () => {
    cloud.marked = cloud.marked === ambiguity ? null : ambiguity;
    for (const other of document.querySelectorAll(".ambiguity")) {
      other.setAttribute("aria-pressed", other === button && cloud.marked !== null);
    }
    redrawCloud();
  });
  return button;
}

function appendCards(waiting) {
  byId("ambiguities").append(...waiting.slice(0, PAGE_OF_CARDS).map(card));
  if (waiting.length <= PAGE_OF_CARDS) return;
  const more = html("button", { class: "more" }, "Show more");
  more.addEventListener("click", () => {
    more.remove();
    appendCards(waiting.slice(PAGE_OF_CARDS));
  });
  byId("ambiguities").append(more);
}

function listAmbiguities() {
  const [cause, look] = [byId("cause").value, chosenLook()];
  const wanted = data.ambiguities.filter((one) => (!cause || one.cause === cause) && (look ?? one.look) === one.look);
  const total = Number(byId("ambiguity-count").dataset.total);
  const rest = total > data.ambiguities.length ? "; ambiguities.csv has them all" : "";
  byId("ambiguity-count").textContent = `${whole(wanted.length)} of ${whole(total)}${rest}`;
  if (cloud.marked && !wanted.includes(cloud.marked)) {
    cloud.marked = null;
    redrawCloud();
  }
  byId("ambiguities").replaceChildren();
  appendCards(wanted);
}

function startAmbiguities() {
  const causes = new Set(data.ambiguities.map((one) => one.cause));
  byId("cause").append(...[...causes].map((cause) => html("option", {}, cause)));
  for (const id of ["cause", "source"]) byId(id).addEventListener("input", listAmbiguities);
  listAmbiguities();
}
