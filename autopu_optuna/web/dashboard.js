// The bar at the foot of each page: the open study's progress, or that of the unfinished studies.
(() => {
  const POLL_MILLISECONDS = 3000;
  const bar = document.getElementById("autopu-progress");
  const budgets = new Map();
  let shown = null;
  let due = 0;

  function line(study) {
    const paragraph = document.createElement("p");
    const progress = document.createElement("progress");
    progress.max = study.budget;
    progress.value = study.done;
    paragraph.append(progress, study.text);
    return paragraph;
  }

  async function show(address) {
    const answer = await fetch(new URL(address, location.origin));
    if (!answer.ok) throw new Error(`status ${answer.status}`);
    const { studies } = await answer.json();
    for (const study of studies) {
      // The page keeps the trials that it has fetched, also those that no longer count.
      if (study.budget < budgets.get(study.id)) location.reload();
      budgets.set(study.id, study.budget);
    }
    bar.replaceChildren(...studies.map(line));
  }

  // The stock page changes its address without an event, so look often and fetch seldom.
  async function look() {
    const id = location.pathname.match(/^\/dashboard\/studies\/(\d+)/)?.[1];
    const address = id ? `/autopu/progress/${id}` : "/autopu/progress";
    if (address !== shown || (Date.now() >= due && !document.hidden)) {
      await show(address).catch((error) => {
        const paragraph = document.createElement("p");
        paragraph.textContent = `The dashboard's server gives no progress (${error.message}).`;
        bar.replaceChildren(paragraph);
      });
      shown = address;
      due = Date.now() + POLL_MILLISECONDS;
      document.body.style.setProperty("--autopu-height", `${bar.parentElement.offsetHeight}px`);
    }
    setTimeout(look, 250);
  }

  look();
})();
