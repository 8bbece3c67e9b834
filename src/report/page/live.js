// A page that a collector serves polls its own URL for updates.

const SHORTEST_PAUSE_MS = 2000;
// The collector then spends at most about a twentieth of its time on one page.
const PAUSE_PER_WAIT = 20;

/**
 * @param {(source: Document) => void} update
 * @param {() => void} stopped
 * @param {number} waited how long the last answer took
 */
function keepCurrent(update, stopped, waited) {
  setTimeout(async () => {
    const start = performance.now();
    try {
      // An update would clear the reader's selection.
      if (!document.hidden && !isSelecting()) {
        const response = await fetch(location.origin + location.pathname + location.search,
          { cache: "no-store" });
        if (!response.ok && response.status !== 503) throw new Error(response.statusText);
        if (response.ok)
          update(new DOMParser().parseFromString(await response.text(), "text/html"));
      }
    } catch (error) {
      stopped();
      return;
    }
    keepCurrent(update, stopped, performance.now() - start);
  }, Math.max(SHORTEST_PAUSE_MS, PAUSE_PER_WAIT * waited));
}
