// Shows what the address names: the overview, or one run or evaluation.

const [overview, shown] = ["overview", "shown"].map((id) => document.getElementById(id));
const pageTitle = document.title;
const sections = new Map([...document.querySelectorAll("[data-address]")].map((each) => [plain(each.dataset.address), each]));
let [opened, choose, queue] = [null, null, Promise.resolve()];

/** Browsers and mail programs differ in which characters of an address they escape. */
function plain(address) {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (byte) => byte.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function enqueue(task) {
  document.body.setAttribute("aria-busy", "true");
  const mine = queue
    .then(task)
    .catch(console.error)
    .then(() => queue === mine && document.body.setAttribute("aria-busy", "false"));
  queue = mine;
}

function openRun(root, { charts }) {
  const panel = root.querySelector("[data-panel=tuning]");
  const menu = panel?.querySelector("select");
  const show = () => {
    const { title, ...spec } = charts[menu?.selectedIndex ?? 0];
    panel.querySelector(".body").replaceChildren(figure(spec, { label: title.text, caption: [title.subtitle].flat().join(". ") }));
    enqueue(() => drawFigures(root));
  };
  menu?.addEventListener("change", show);
  if (panel) show();
}

async function openSection(name) {
  for (const place of shown.querySelectorAll(".chart")) place.embedded?.finalize();
  const script = sections.get(name);
  if (!script) {
    const advice = "It may have been left out, renamed or replaced. For a page of your choice, give names= or --name.";
    const heading = Object.assign(element("h1", `This page has no ${name.slice(1).replace("/", " ")}`), { tabIndex: -1 });
    return shown.replaceChildren(element("header", heading, element("p.note", advice)));
  }
  const data = await unpack(script);
  shown.innerHTML = data.html; // Our template has escaped all that is not its own.
  shown.querySelectorAll(".scroll").forEach(equip);
  return data.charts ? openRun(shown, data) : openEvaluation(shown, data, script.dataset.address);
}

async function follow() {
  const [address, query = ""] = location.hash.split(/\?(.*)/s);
  const name = plain(address).replace(/^#overview$/, "");
  const [isFirst, isNew] = [opened == null, name !== opened];
  if (isNew) choose = name ? await openSection(name) : null;
  [opened, overview.hidden, shown.hidden] = [name, !!name, !name];
  const focused = document.activeElement;
  choose?.(new URLSearchParams(query));
  const heading = (name ? shown : overview).querySelector("h1");
  document.title = name ? `${heading.textContent} · ${pageTitle}` : pageTitle;
  if (!isFirst && (isNew || !focused.isConnected || focused.matches("a"))) {
    heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  await drawFigures(shown);
}

overview.querySelectorAll(".scroll").forEach(equip);
const search = overview.querySelector("input");
search.hidden = false;
search.oninput = () => overview.querySelectorAll(".scroll").forEach((scroll) => scroll.search(search.value));

addEventListener("hashchange", () => enqueue(follow));
enqueue(follow);

let settling;
addEventListener("resize", () => {
  clearTimeout(settling);
  settling = setTimeout(() => enqueue(() => opened && drawFigures(shown)), 150);
});

addEventListener("click", async ({ target: button }) => {
  if (!button.matches(".source button")) return;
  const code = button.nextElementSibling;
  getSelection().selectAllChildren(code);
  // Without leave to use the clipboard, the selection is there to copy by hand.
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});
