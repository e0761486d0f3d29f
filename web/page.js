// What every page does: times in the reader's words and zone, and signing out.

import { request } from "./gate.js";

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en");

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (moment.getTime() - Date.now()) / 1000;
    const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
    const soon = seconds > 0 ? "in under a minute" : "just now";
    time.textContent = unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : soon;
    time.title = moment.toLocaleString();
  }
}

showTimes();
setInterval(showTimes, 30_000);

document.getElementById("sign-out")?.addEventListener("click", () => {
  void request("/sign-out", {}).finally(() => location.reload());
});
