// Sorting, filtering, jumps and the theme. The pages can be read without this script.
"use strict";

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const keyActions = new Map();

// Storage throws where a page is sandboxed. The theme then lasts as long as the page.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function setUpTheme() {
  const isDark = () =>
    root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const button = byId("theme");
  const label = () => (button.textContent = isDark() ? "Light theme" : "Dark theme");
  button.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem("profvet-theme", root.dataset.theme));
    label();
  });
  label();
}

// A tally gives its share, and a number itself. Null means that there is nothing to cover.
function sortKey(cell) {
  const bar = cell.querySelector("progress");
  if (bar) return bar.value / bar.max;
  return cell.classList.contains("number") ? Number(cell.textContent) : null;
}

// The rows come parents first, each with its depth.
function readTree(rows) {
  const top = { path: "", children: [] };
  const ancestors = [top];
  const files = [];
  for (const row of rows) {
    ancestors.length = Number(row.style.getPropertyValue("--depth")) + 1;
    const parent = ancestors.at(-1);
    const label = row.querySelector("a, button");
    const path = parent.path + label.textContent;
    const node = { row, label, path, keys: [path, ...[...row.cells].slice(1).map(sortKey)] };
    parent.children.push(node);
    if (row.classList.contains("folder")) {
      Object.assign(node, { children: [], open: true });
      ancestors.push(node);
    } else {
      label.dataset.folder = parent.path;
      files.push(node);
    }
  }
  return { top, files };
}

function setUpIndex(table) {
  const NAME = 0;
  const MISSED_LINES = 2;
  const body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  const { top, files } = readTree(body.rows);
  const [filter, incomplete, flat] = ["filter", "incomplete", "flat"].map(byId);
  const names = new Intl.Collator("en", { numeric: true });
  let column = NAME;
  let direction = 1;

  function compare(a, b) {
    const [x, y] = [a.keys[column], b.keys[column]];
    if (column === NAME) return !a.children - !b.children || direction * names.compare(x, y);
    if (x === null || y === null) return (x === null) - (y === null);
    return direction * (x - y) || names.compare(a.path, b.path);
  }

  // The rows to show for some siblings. A filter looks into closed folders too.
  function rowsOf(nodes, passes) {
    return nodes.sort(compare).flatMap((node) => {
      if (!node.children) return passes(node) ? [node.row] : [];
      const below = rowsOf(node.children, passes);
      const open = node.open || filter.value.trim() !== "";
      node.label.setAttribute("aria-expanded", open);
      node.label.onclick = () => {
        node.open = !open;
        update();
        node.label.focus();
      };
      return below.length === 0 ? [] : [node.row].concat(open ? below : []);
    });
  }

  function update() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const passes = (file) =>
      words.every((word) => file.path.toLowerCase().includes(word)) &&
      (!incomplete.checked || file.keys[MISSED_LINES] > 0);
    const rows = document.createDocumentFragment();
    for (const row of rowsOf(flat.checked ? files : top.children, passes)) rows.append(row);
    body.replaceChildren(rows);
    table.classList.toggle("flat", flat.checked);
    const shown = files.filter(passes).length;
    byId("shown").value = shown < files.length ? `${shown} of ${files.length} files` : "";
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  }

  headings.forEach((heading, index) =>
    heading.addEventListener("click", () => {
      // The first click puts the worst on top.
      direction = index === column ? -direction : index === MISSED_LINES ? -1 : 1;
      column = index;
      update();
    }),
  );
  for (const control of [filter, incomplete, flat]) control.addEventListener("input", update);
  // On the way back from a file, the browser restores the controls just before this event.
  addEventListener("pageshow", update);
  keyActions.set("/", () => filter.focus());
  update();
}

// The first row of each stretch that did not run, and each row that ran in part or has a finding.
// Rows without a count, such as comments, do not end a stretch.
function findStops() {
  const stops = [];
  for (const section of document.querySelectorAll("section")) {
    let inStretch = false;
    for (const row of section.querySelectorAll(".row[id]:is(.ran, .partial, .missed, .suspect)")) {
      const missed = row.classList.contains("missed");
      if (row.matches(".partial, :has(+ .finding)") || (missed && !inStretch)) stops.push(row);
      inStretch = missed;
    }
  }
  return stops;
}

function setUpJumps() {
  const stops = findStops();
  const middleOf = (row) => row.getBoundingClientRect().top + row.offsetHeight / 2;

  // It goes on from the marked row if that is in view, and otherwise from the top of the window.
  function jump(step) {
    if (stops.length === 0) return;
    const marked = byId(location.hash.slice(1));
    const inView = marked && middleOf(marked) >= 0 && middleOf(marked) <= innerHeight;
    const isAhead = inView
      ? (stop) => marked.compareDocumentPosition(stop) & Node.DOCUMENT_POSITION_FOLLOWING
      : (stop) => middleOf(stop) > 0;
    let ahead = stops.findIndex(isAhead);
    if (ahead < 0) ahead = stops.length;
    const behind = ahead - (inView && stops[ahead - 1] === marked ? 2 : 1);
    const index = ((step > 0 ? ahead : behind) + stops.length) % stops.length;
    const stop = stops[index];
    location.replace("#" + stop.id);
    stop.tabIndex = -1;
    stop.focus({ preventScroll: true });
    stop.scrollIntoView({ block: "center" });
    byId("place").value = `${index + 1} of ${stops.length}`;
  }

  for (const [id, key, step] of [["next", "n", 1], ["previous", "p", -1]]) {
    byId(id).disabled = stops.length === 0;
    byId(id).addEventListener("click", () => jump(step));
    keyActions.set(key, () => jump(step));
  }
  byId("place").value = stops.length === 0 ? "none" : `${stops.length} in all`;
}

// This part runs before the page is drawn, so that it does not flash in the wrong theme.
root.classList.add("scripted");
root.dataset.theme = withStorage((storage) => storage.getItem("profvet-theme")) ?? "";

document.addEventListener("DOMContentLoaded", () => {
  setUpTheme();
  if (byId("files")) setUpIndex(byId("files"));
  if (byId("next")) setUpJumps();
});

document.addEventListener("keydown", (event) => {
  const action = keyActions.get(event.key);
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.type === "search") return;
  event.preventDefault();
  action();
});
