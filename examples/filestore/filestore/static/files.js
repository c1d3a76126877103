// Uploads one file at a time as a raw request body, so that the server can encrypt as it reads.

const picker = document.querySelector("#picker");
const drop = document.querySelector("#drop");
const uploads = document.querySelector("#uploads");
const csrfToken = document.querySelector("meta[name=csrf-token]").content;
let queue = Promise.resolve();

function showLocalTimes() {
  for (const time of document.querySelectorAll("time")) {
    const style = { dateStyle: "medium", timeStyle: "short" };
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, style);
  }
}

async function refreshListing() {
  const response = await fetch("?listing", { redirect: "manual" });
  if (response.ok) {
    document.querySelector("#listing").innerHTML = await response.text(); // escaped by the server
    showLocalTimes();
  }
}

function showProblem(item, message) {
  item.querySelector("progress").remove();
  item.querySelector("button").textContent = "Dismiss";
  item.querySelector(".state").textContent = message;
  item.querySelector(".state").classList.add("problem");
}

function showProgress(item, { loaded, total }) {
  const share = total ? loaded / total : 1;
  item.querySelector("progress").value = share;
  item.querySelector(".state").textContent = share < 1 ? `${Math.floor(100 * share)}%` : "Saving";
}

function send(file, item, request) {
  return new Promise((resolve) => {
    request.open("POST", picker.dataset.url);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.setRequestHeader("X-CSRF-Token", csrfToken);
    request.setRequestHeader("X-File-Name", encodeURIComponent(file.name));
    request.upload.onprogress = (event) => showProgress(item, event);
    request.onloadend = resolve;
    request.send(file);
  });
}

async function upload(file, item, request) {
  if (!item.isConnected) return;
  await send(file, item, request);
  if (request.status === 201) {
    await refreshListing().finally(() => item.remove());
  } else {
    showProblem(item, request.responseText || "The file can't be read, or the connection was lost.");
  }
}

function enqueue(file) {
  const item = document.querySelector("#upload").content.firstElementChild.cloneNode(true);
  const request = new XMLHttpRequest();
  item.querySelector("bdi").textContent = file.name;
  item.querySelector("button").onclick = () => {
    request.abort();
    item.remove();
  };
  uploads.append(item);
  if (file.size > Number(picker.dataset.limit)) {
    showProblem(item, `The file is larger than the limit of ${picker.dataset.limitText}.`);
  } else {
    queue = queue.then(() => upload(file, item, request)).catch(console.error);
  }
}

picker.addEventListener("change", () => {
  [...picker.files].forEach(enqueue);
  picker.value = "";
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
document.addEventListener("dragleave", () => drop.classList.remove("over"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  [...event.dataTransfer.files].forEach(enqueue);
});
document.addEventListener("submit", (event) => {
  if (!event.target.matches(".delete")) return;
  const name = event.target.closest("tr").querySelector("bdi").textContent;
  if (!confirm(`Delete “${name}” for good?`)) event.preventDefault();
});
window.addEventListener("beforeunload", (event) => {
  if (uploads.querySelector("progress")) event.preventDefault();
});
showLocalTimes();
