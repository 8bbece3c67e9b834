const CARDS_SHOWN = 4;

/**
 * @param {Report} report
 * @param {Site} site
 */
function siteCard(report, site) {
  const atPeak = site.live_bytes < (site.peak_bytes || 0) / 10;
  const [figure, error] = atPeak
    ? [formatSize(site.peak_bytes || 0), `${formatError(site.peak_error_bytes)} at peak`]
    : [formatSize(site.live_bytes), formatError(site.error_bytes)];
  const name = element("p", "code", ...frameLabel(site));
  return element("article", `finding ${site.verdict}`,
    element("div", "top", badge(site), sparkline(report, site)),
    element("p", "figure", figure, " ", element("small", "", error)),
    name, element("p", "soft", explain(site)));
}

/** @param {Finding} finding */
function findingId(finding) {
  const calls = finding.callers.map((call) => call ? call.name : "");
  return hashText([finding.kind, finding.title, finding.label, finding.place, ...calls].join())
    .toString(36);
}

/**
 * @param {Report} report
 * @param {Finding} finding
 */
function findingCard(report, finding) {
  const [figure, error] = finding.stranded
    ? [`+${formatSize(finding.grown_bytes)}`,
      formatError(finding.error_bytes)] : formatRate(finding);
  const callers =
    finding.callers.map((call) => element("li", "", ...call ? frameLabel(call) : "…"));
  const lines = [
    finding.allocated_in ? `Allocated in ${shortName(finding.allocated_in)}.` : "",
    `Grew ${formatSize(finding.grown_bytes)} in ${finding.process}` +
      `${finding.pid === null ? "" : ` (pid ${finding.pid})`}, from ` +
      `${formatTime(finding.from_seconds)} to ${formatTime(finding.until_seconds)}.`,
    ...finding.advice,
  ];
  const kind = finding.kind === "heap" ? "growing" : finding.kind.replace("_", " ");
  return element("article", "finding growing",
    element("div", "top", element("span", "badge", kind), sparkline(report, finding)),
    element("p", "figure", figure, " ", element("small", "", error)),
    element("p", "code",
      ...frameLabel({ name: finding.label || finding.title, place: finding.place || "" })),
    element("ol", "code callers", ...callers), element("p", "soft",
      lines.filter(Boolean).join(" ")));
}

/** @param {Finding|undefined} finding */
function showFindingStack(finding) {
  byId("finding-detail").replaceChildren(...!finding || finding.stack.length === 0 ? [] : [
    element("h2", "", "Stack of this finding"),
    element("ol", "code", ...finding.stack.map((call) => element("li",
      call.name === finding.function && call.place === finding.place ? "blamed" : "",
      ...frameLabel(call)))),
    ...fullName(finding.label || "", finding.full_name || ""),
    ...isInFlameGraph(finding) ? []
      : [element("p", "soft", `The flame graph shows the heap, and not ${finding.title}.`)],
  ]);
}

/**
 * A card for each finding, and then for the largest other sites, up to CARDS_SHOWN.
 * @param {Report} report
 * @param {FlameGraph} flame
 */
function showFindings(report, flame) {
  const size = (/** @type {Site} */ site) => Math.max(site.live_bytes, site.peak_bytes || 0);
  const others = report.sites.filter((site) => site.verdict !== "growing" && size(site) > 0)
    .sort((a, b) => size(b) - size(a)).slice(0, Math.max(CARDS_SHOWN - report.findings.length, 0));
  const cards = report.findings.map((finding) => {
    const card = findingCard(report, finding), isOpen = findingId(finding) === chosen("finding");
    card.setAttribute("aria-expanded", `${isOpen}`);
    onActivate(card, () => {
      choose({ finding: isOpen ? "" : findingId(finding) });
      if (isOpen || !isInFlameGraph(finding)) flame.zoom(0);
      else flame.goTo(finding);
      showFindings(report, flame);
      /** @type {HTMLElement} */ (byId("findings").children[cards.indexOf(card)]).focus();
    });
    return card;
  });
  byId("findings").replaceChildren(
    ...report.timeline ? [...cards, ...others.map((site) => siteCard(report, site))] : []);
  showFindingStack(report.findings.find((finding) => findingId(finding) === chosen("finding")));
}
