const RSS_SPLITS_SHOWN = 4;

/**
 * @param {Memory} memory
 * @param {RssPart[]} parts
 * @param {Process|undefined} process
 */
function rssOfProcess(memory, parts, process) {
  const present = parts.map((part, i) => ({ ...part, colour: RSS_COLOURS[i] }))
    .filter((part) => memory[part.key] > 0);
  const bars = present.map((part) => {
    const bar = element("i", "");
    bar.style.cssText = `flex: ${memory[part.key]}; background: ${part.colour}`;
    return bar;
  });
  const sampled = ["heap_bytes", "allocator_bytes"], error = formatError(memory.error_bytes);
  const rows = present.map((part) => element("li", "", swatch(part.colour),
    element("b", "", `${part.estimated ? "~ " : ""}${formatSize(memory[part.key])}`), part.label,
    element("span", "soft", `${part.meaning} ${sampled.includes(part.key) ? error : ""}`)));
  const ending = process && process.ending ? `; it ${process.ending}` : "";
  return element("div", "process",
    element("p", "", element("b", "", formatSize(memory.rss_bytes)), " in ",
      element("code", "", memory.name), element("span", "soft", ` (pid ${memory.pid}) at ` +
        `${formatTime(memory.seconds)}; highest ${formatSize(memory.highest_rss_bytes)}${ending}`)),
    element("div", "stacked", ...bars), element("ul", "parts", ...rows),
    element("p", "", memory.notes.join(" ")));
}

/**
 * @param {Report} report
 * @param {RssPart[]} parts
 */
function showMemory(report, parts) {
  byId("memory-section").hidden = report.memory.length === 0;
  byId("memory").replaceChildren(...report.memory.slice(0, RSS_SPLITS_SHOWN).map((memory) =>
    rssOfProcess(memory, parts, report.processes.filter((each) => each.pid === memory.pid).pop())));
}

/**
 * Processes that grow, have failed or still run come first.
 * @param {Report} whole
 * @param {(pid: string) => boolean} hasView
 * @param {(pid: string) => void} narrow
 */
function showProcesses(whole, hasView, narrow) {
  const growing = new Set(whole.findings.flatMap((finding) => finding.pids));
  const grows = (/** @type {Process} */ each) => growing.has(each.pid);
  const rank = (/** @type {Process} */ each) => 8 * Number(grows(each)) + 4 * Number(each.failed) +
    2 * Number(each.pid === whole.pid) + Number(each.ending === null);
  const rows = whole.processes.filter((each) => !each.replaced)
    .sort((a, b) => rank(b) - rank(a) || b.peak_bytes - a.peak_bytes);
  const ending = (/** @type {Process} */ each) => each.ending || "still running";
  /** @type {Column<Process>[]} */
  const columns = [
    { title: "PID", key: (each) => each.pid, cell: (each) => [`${each.pid}`] },
    { title: "Command", style: "name", key: (each) => each.command,
      cell: (each) => [element("span", "code", shortName(each.command || each.name)), " ",
        ...grows(each) ? [element("span", "badge growing", "growing")] : []] },
    { title: "Ending", style: "words", key: ending,
      cell: (each) => [element("span", each.failed ? "failed" : "", ending(each))] },
    { title: "Ran for", style: "minor", key: (each) => each.duration_seconds,
      cell: (each) => [formatTime(each.duration_seconds)] },
    { title: "Peak heap", key: (each) => each.peak_bytes,
      cell: (each) => [formatSize(each.peak_bytes)] },
    { title: "Highest RSS", style: "minor", key: (each) => each.highest_rss_bytes,
      cell: (each) =>
        [each.highest_rss_bytes > 0 ? formatSize(each.highest_rss_bytes) : "not read"] },
  ];
  byId("processes-section").hidden = rows.length < 2;
  byId("processes-note").textContent = "Choose one to narrow the page" +
    (rows.every((each) =>
      hasView(`${each.pid}`)) ? "" : "; for a grey one, use heapprof report -p");
  showTable("processes", columns, rows, (each, row) => {
    row.setAttribute("aria-selected", `${chosen("pid") === `${each.pid}`}`);
    if (hasView(`${each.pid}`)) onActivate(row, () => narrow(`${each.pid}`));
    else row.className = "soft";
    return [row];
  });
}
