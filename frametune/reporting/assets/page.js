// Unpacks each panel's data, adds its pickers and draws it. Labels enter the page as text, never as HTML.

const SHOW = { chart: showChart, dots: showDots, trend: showTrend, curves: showCurves, slider: showSlider };

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function unpack(panel) {
  const bytes = Uint8Array.from(atob(panel.querySelector("script").textContent), (byte) => byte.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** A menu for each key that varies among the views. `choose` gets the view nearest to what is picked. */
function addPickers(panel, { pickers, views }, choose) {
  const menus = pickers.map((name, at) => {
    const menu = element("select");
    const [first, ...others] = new Set(views.map((view) => view.keys[at]));
    if (name === "Segment") others.sort(new Intl.Collator("en", { numeric: true }).compare);
    for (const key of [first, ...others]) menu.add(new Option(key, key));
    menu.ariaLabel = name;
    menu.onchange = () => {
      const matches = (view) => view.keys.filter((key, place) => key === menus[place].value).length;
      const nearest = views
        .filter((view) => view.keys[at] === menu.value)
        .reduce((best, view) => (matches(view) > matches(best) ? view : best));
      menus.forEach((other, place) => (other.value = nearest.keys[place]));
      choose(nearest);
    };
    if (menu.length > 1) panel.querySelector(".pickers").appendChild(element("label", name)).append(menu);
    return menu;
  });
}

// One panel is drawn at a time, with a pause between, so that a long page can be read while it fills.
let queue = Promise.resolve();

function enqueue(task) {
  document.body.ariaBusy = "true";
  const mine = queue
    .then(task)
    .catch(console.error)
    .then(() => new Promise((resume) => setTimeout(resume)))
    .then(() => {
      if (queue === mine) document.body.ariaBusy = "false";
    });
  queue = mine;
}

async function start(panel) {
  const data = await unpack(panel);
  let [view, width] = [data.views[0], panel.clientWidth];
  const show = () => SHOW[panel.dataset.kind](panel, data, view);
  addPickers(panel, data, (picked) => {
    view = picked;
    enqueue(show);
  });
  await show();
  let settling;
  new ResizeObserver(() => {
    clearTimeout(settling);
    settling = setTimeout(() => {
      if (panel.clientWidth !== width) enqueue(show);
      width = panel.clientWidth;
    }, 150);
  }).observe(panel);
}

for (const panel of document.querySelectorAll("[data-kind]")) enqueue(() => start(panel));

for (const button of document.querySelectorAll(".sql button")) {
  button.onclick = async () => {
    const code = button.nextElementSibling;
    getSelection().selectAllChildren(code);
    // Without leave to use the clipboard, the selection is there to copy by hand.
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}
