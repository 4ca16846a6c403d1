function sortKey(cell) {
  return "value" in cell.dataset ? parseFloat(cell.dataset.value) : cell.textContent.trim();
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => sortKey(row.cells[heading.cellIndex]));
    if (typeof a === "string") return sign * a.localeCompare(b, "en", { numeric: true });
    // Cells with no number stay at the bottom either way.
    return Number.isNaN(a) - Number.isNaN(b) || sign * (a - b) || 0;
  });
  table.tBodies[0].append(...rows);
  table.classList.add("sorted");
}

function filter() {
  const [env, category] = [filters.elements.env.value, filters.elements.category.value];
  for (const row of document.querySelectorAll("tr[data-category]")) {
    row.hidden = Boolean(category) && row.dataset.category !== category;
  }
  for (const section of document.querySelectorAll("main section")) {
    const lacksClass = category && !section.querySelector("tr[data-category]:not([hidden])");
    section.hidden = Boolean((env && section.id !== env) || lacksClass);
  }
}

const filters = document.getElementById("_filters");
filters.hidden = false;
filters.addEventListener("change", filter);
window.addEventListener("pageshow", filter);
for (const heading of document.querySelectorAll("thead th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
