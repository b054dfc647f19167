const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const style = getComputedStyle(document.body);
const [SOFT, MARK] = ["--soft", "--mark"].map((name) => style.getPropertyValue(name).trim());
const PAGE = { font: { family: style.fontFamily, size: 12, color: SOFT }, showlegend: false };
const PLOT = { displayModeBar: false, responsive: true, scrollZoom: "gl3d" };
const AXES = ["x", "y", "z"];
const LETTERS = "ABCD";
const DIGITS = Math.max(1 - Math.floor(Math.log10(data.radius)), 0);

// Strings among the children become text, never markup, with true minus signs.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.map((child) => (typeof child === "string" ? child.replace(/-(?=\d)/g, "−") : child)));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (count) => count.toLocaleString("en");
const percent = (p) => (p >= 0.995 ? "over 99%" : p <= 0.005 ? "under 1%" : `${Math.round(100 * p)}%`);
const lookName = (look) => `${look.look}, at ${look.azimuth.toFixed(1)}°`;
const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

// The vertices that draw a scatterer, which for a point are its place alone.
const pathOf = ([x, y, z, path]) => path ?? [[x, y, z]];
