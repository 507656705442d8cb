// Recorded text is only ever passed to `append`, `title` or `Option`, none of which parse it.

const ROWS_AT_ONCE = 500;
const MARKS_PER_LANE = 600;
const RECORD_NAMES = {
  request: "Request",
  forwarded: "As sent to the server",
  serverReply: "The server's reply",
  reply: "Reply",
  record: "Record",
};

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const servers = [...new Set(data.items.map((item) => item.server))];
const nameOf = (server) => server ?? "(host)";
const startOf = (item) => item.end - (item.ms ?? 0);
const clock = (ms) => new Date(ms).toISOString().slice(11, 23);
const slowest = data.items.reduce((most, item) => Math.max(most, item.ms ?? 0), 1);
let chosen = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// JSON.parse would round large numbers and drop repeated keys, either of which can be the bug.
function indent(json) {
  let depth = 0;
  const newline = (change) => {
    depth += change;
    return `\n${"  ".repeat(Math.min(depth, 40))}`;
  };
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:\s]/g, (token) => {
    if (token === "{" || token === "[") return token + newline(1);
    if (token === "}" || token === "]") return newline(-1) + token;
    if (token === ",") return token + newline(0);
    return token === ":" ? ": " : token.trim();
  });
}

function row(item) {
  const bar = element("span", item.ms === null ? "" : "bar");
  // On a log scale, or one slow call would flatten all the others.
  bar.style.width = `${2 + (98 * Math.log1p(item.ms ?? 0)) / Math.log1p(slowest)}%`;
  const summary = element(
    "summary",
    "",
    element("time", "", clock(item.end)),
    element("span", "name", nameOf(item.server)),
    element("span", "title", item.title),
    element("span", "gist", item.gist),
    bar,
    ...item.details.map((line) => element("span", "detail", line)),
  );
  const details = element("details", item.problem ? "problem" : "", summary);
  const fill = () => {
    for (const [name, json] of item.records) {
      details.append(element("h2", "", RECORD_NAMES[name]), element("pre", "", indent(json)));
    }
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function showRows(count) {
  const rows = byId("rows");
  for (const item of chosen.slice(rows.children.length, count)) rows.append(row(item));
  byId("more").hidden = rows.children.length === chosen.length;
}

function reveal(index) {
  showRows(index + ROWS_AT_ONCE);
  const details = byId("rows").children[index];
  details.open = true;
  details.scrollIntoView({ block: "center" });
}

function showLanes() {
  const first = chosen.reduce((least, item) => Math.min(least, startOf(item)), Infinity);
  const span = chosen.reduce((most, item) => Math.max(most, item.end - first), 1);
  const lanes = new Map(servers.map((server) => [server, element("div", "lane")]));
  const drawn = new Set();
  chosen.forEach((item, index) => {
    const [left, width] = [(startOf(item) - first) / span, (item.ms ?? 0) / span];
    const className = `mark ${item.kind === "call" ? "call" : ""} ${item.problem ? "problem" : ""}`;
    const place = [left, width].map((share) => Math.round(share * MARKS_PER_LANE));
    const key = `${place} ${className} ${item.server}`;
    if (drawn.has(key)) return;
    drawn.add(key);
    const mark = element("button", className);
    mark.title = `${item.title}: ${item.gist}`;
    mark.tabIndex = -1;
    Object.assign(mark.style, { left: `${left * 99.5}%`, width: `${width * 99.5}%` });
    mark.addEventListener("click", () => reveal(index));
    lanes.get(item.server).append(mark);
  });
  const used = [...lanes].filter(([, lane]) => lane.children.length > 0);
  byId("lanes").replaceChildren(
    ...used.flatMap(([server, lane]) => [element("span", "name", nameOf(server)), lane]),
  );
  if (chosen.length > 0) {
    const ends = [
      `${new Date(first).toISOString().slice(0, 10)} ${clock(first)} UTC`,
      clock(first + span),
    ];
    byId("lanes").append(element("div", "axis", ...ends.map((end) => element("span", "", end))));
  }
}

function applyFilters() {
  const [server, words] = [byId("server").value, byId("search").value.toLowerCase()];
  const mentions = (item) =>
    [item.title, item.gist, ...item.details, ...item.records.map(([, json]) => json)].some((text) =>
      text.toLowerCase().includes(words),
    );
  chosen = data.items.filter(
    (item) =>
      (server === "" || item.server === servers[server]) &&
      (item.problem || !byId("problems").checked) &&
      (!item.routine || byId("routine").checked) &&
      (words === "" || mentions(item)),
  );
  const leftOut = data.leftOut > 0 ? `; ${data.leftOut} earlier ones did not fit this page` : "";
  byId("count").textContent = `${chosen.length} of ${data.items.length} entries${leftOut}`;
  byId("rows").replaceChildren();
  showRows(ROWS_AT_ONCE);
  showLanes();
}

for (const [label, fact] of data.facts) {
  byId("facts").append(element("dt", "", label), element("dd", "", fact));
}
byId("privacy").textContent = data.privacy;
byId("server").append(...servers.map((server, index) => new Option(nameOf(server), index)));
document.querySelector("search").addEventListener("input", applyFilters);
byId("more").addEventListener("click", () => showRows(byId("rows").children.length + ROWS_AT_ONCE));
applyFilters();
