// Draws each chart on the page. The site has Vega; a notebook fetches it.
(async () => {
  const root = document.documentElement.dataset.content_root;
  window.clVega ??= root === undefined
    ? import("https://cdn.jsdelivr.net/npm/vega-embed@7/+esm").then((m) => m.default)
    : new Promise((loaded) => {
        const script = document.createElement("script");
        script.src = root + "_static/vega.js";
        script.onload = () => loaded(window.vegaEmbed);
        document.head.append(script);
      });
  const embed = await window.clVega;
  for (const chart of document.querySelectorAll(".cl-chart")) {
    if (chart.dataset.claimed) continue;
    chart.dataset.claimed = "yes";
    const place = chart.querySelector(".cl-plot");
    const options = { renderer: "svg", actions: false };
    const { view } = await embed(place, JSON.parse(chart.dataset.spec), options);
    const update = () => {
      const ticked = [...chart.querySelectorAll("input:checked")];
      view.signal("picked", ticked.map((box) => box.value));
      const task = chart.querySelector("select");
      if (task) view.signal("shown", task.value);
      if (chart.clientWidth) view.width(chart.clientWidth - 4);
      view.runAsync().then(() => (chart.dataset.drawn = "yes"));
    };
    // A finger does not hover, so a tap stands in for that.
    place.onclick = (tap) => tap.target.dispatchEvent(new PointerEvent("pointermove", tap));
    chart.addEventListener("change", update);
    new ResizeObserver(update).observe(chart);
    update();
  }
})();
