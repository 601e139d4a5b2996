const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const FIRST_RECORDS = 10;
const MORE_RECORDS = 200;

// A clip's picture and sound are in the page once, on the first sample that has them.
for (const borrower of all("[data-clip]:not([src])")) {
  const lender = `${borrower.localName}[data-clip="${borrower.dataset.clip}"][src]`;
  borrower.setAttribute("src", document.querySelector(lender).getAttribute("src"));
}

document.addEventListener("play", ({ target }) => {
  for (const player of all("audio")) if (player !== target && !player.paused) player.pause();
}, true);

// Filters

const passes = (filter, model, truth, predicted) =>
  (!filter.model || filter.model === model) &&
  (!filter.true || filter.true === truth) &&
  (!filter.predicted || filter.predicted === predicted) &&
  (!filter.wrong || truth !== predicted);

const settingOf = (control) => (control.type === "checkbox" ? "checked" : "value");

function recordLister(section, samples) {
  const { ids, classes, truths, answers, models } = JSON.parse(section.dataset.records);
  const key = (...names) => JSON.stringify(names);
  const sampleOf = new Map(samples.map((each) => [key(each.dataset.record, each.dataset.model), each]));
  const sampled = new Set(samples.map((each) => each.dataset.record));
  const [body, count, more] = ["tbody", ".count", ".more"].map((name) => section.querySelector(name));
  let found = [];
  const showMore = (number) => {
    for (const { cells, sample } of found.slice(body.rows.length, body.rows.length + number)) {
      const row = body.insertRow();
      for (const text of cells) Object.assign(row.insertCell(), { textContent: text, className: "words" });
      for (const cell of row.cells) cell.classList.toggle("long", /\S{32}/.test(cell.textContent));
      row.lastChild.classList.add(cells[2] === cells[3] ? "right" : "wrong");
      if (sample) {
        const link = { href: `#${sample.id}`, textContent: cells[0] };
        row.firstChild.replaceChildren(Object.assign(document.createElement("a"), link));
      }
    }
    const [listed, matching, total] = [body.rows.length, found.length, ids.length * models.length]
      .map((each) => each.toLocaleString("en"));
    more.hidden = body.rows.length === found.length;
    count.textContent = `${matching} of ${total} outcomes match` + (more.hidden ? "." : `; ${listed} are listed.`);
  };
  more.addEventListener("click", () => showMore(MORE_RECORDS));
  return (filter) => {
    const withSample = [], others = [];
    ids.forEach((id, at) => {
      for (const [model, own] of models) {
        const truth = classes[truths[at]], [predicted, outcome] = answers[own[at]];
        if (!passes(filter, model, truth, predicted)) continue;
        const sample = sampled.has(id) && sampleOf.get(key(id, model));
        (sample ? withSample : others).push({ cells: [id, model, truth, predicted, outcome], sample });
      }
    });
    found = withSample.concat(others);
    body.replaceChildren();
    showMore(FIRST_RECORDS);
  };
}

function gallery(section) {
  const controls = all(".filters [name]", section), samples = all(".sample", section);
  const listRecords = section.dataset.records && recordLister(section, samples);
  const filter = () => Object.fromEntries(controls.map((each) => [each.name, each[settingOf(each)]]));
  let applied;
  const apply = (wanted = {}) => {
    for (const control of controls) control[settingOf(control)] = wanted[control.name] ?? "";
    const now = filter();
    if (applied === JSON.stringify(now)) return; // a list that was lengthened stays so
    applied = JSON.stringify(now);
    for (const sample of samples) {
      const { model, true: truth, predicted } = sample.dataset;
      sample.hidden = !passes(now, model, truth, predicted);
      const player = sample.querySelector("audio");
      if (sample.hidden && player && !player.paused) player.pause();
    }
    const shown = samples.filter((sample) => !sample.hidden).length;
    for (const output of all("output", section)) output.textContent = `${shown} of ${samples.length} shown`;
    if (listRecords) listRecords(now);
  };
  section.addEventListener("change", () => {
    apply(filter());
    history.replaceState(allFilters(), "");
  });
  return { section, filter, apply };
}

// Each entry of the browser's history holds the filters, so Back restores them with what they show.
const galleries = new Map(all(".samples").map((section) => [section.id, gallery(section)]));
const allFilters = () => Object.fromEntries([...galleries].map(([id, each]) => [id, each.filter()]));
function followHistory() {
  for (const [id, each] of galleries) each.apply(history.state?.[id] ?? each.filter());
  history.replaceState(allFilters(), "");
}
for (const name of ["popstate", "pageshow"]) addEventListener(name, followHistory);
followHistory();

document.addEventListener("click", (event) => {
  const link = event.target.closest(".confusion td a");
  if (!link) return;
  event.preventDefault();
  const cell = link.parentElement, table = cell.closest("table"), own = galleries.get(link.hash.slice(1));
  const predicted = table.rows[0].cells[cell.cellIndex].textContent;
  history.pushState(null, "", link.hash);
  own.apply({ model: table.dataset.model, true: cell.parentElement.cells[0].textContent, predicted });
  history.replaceState(allFilters(), "");
  own.section.scrollIntoView();
  own.section.querySelector(".records, .sample:not([hidden])")?.focus({ preventScroll: true });
});

// Sorting

for (const button of all("th button")) {
  const header = button.parentElement, table = header.closest("table");
  button.addEventListener("click", () => {
    const isWords = header.classList.contains("words");
    const isAscending = header.ariaSort ? header.ariaSort === "descending" : isWords;
    for (const other of all("th", table)) other.removeAttribute("aria-sort");
    header.ariaSort = isAscending ? "ascending" : "descending";
    const sign = isAscending ? 1 : -1;
    const rows = all("tbody tr:not(.reference)", table).sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
      if (isWords) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      // A cell without a number goes last in either direction.
      return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value) || 0;
    });
    table.tBodies[0].prepend(...rows);
  });
}

// Small screens and paper

const overflows = new ResizeObserver((changes) => {
  const boxes = changes.map(({ target }) => target.closest(".scroll"));
  const areWide = boxes.map((box) => box.scrollWidth > box.clientWidth + 1);
  const labelWidths = boxes.map((box) => box.querySelector(".pinned")?.getBoundingClientRect().width ?? 0);
  requestAnimationFrame(() => boxes.forEach((box, at) => {
    box.classList.toggle("wide", areWide[at]);
    box.style.setProperty("--first-label-width", `${labelWidths[at]}px`);
  }));
});
for (const each of all(".scroll, .scroll > *")) overflows.observe(each);

let openedForPaper = [];
addEventListener("beforeprint", () => {
  openedForPaper = all("details:not([open])");
  for (const details of openedForPaper) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPaper) details.open = false;
});
