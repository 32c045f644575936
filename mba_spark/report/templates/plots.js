// One plot at a time, so that the page can be read meanwhile.
(async () => {
  for (const box of document.querySelectorAll("[data-plot]")) {
    await new Promise((resume) => setTimeout(resume));
    const { data, layout } = report.figures[box.dataset.plot];
    const config = { responsive: true, displayModeBar: false, doubleClick: false, showAxisDragHandles: false };
    await Plotly.newPlot(box, data, { ...layout, template: { layout: report.layout } }, config);
    // A drawing with no axes has nothing at its left edge, so a narrow screen starts at its middle.
    if (layout.xaxis.visible === false) box.parentNode.scrollLeft = (box.offsetWidth - box.parentNode.offsetWidth) / 2;
  }
  document.body.dataset.drawn = "all";
})();
