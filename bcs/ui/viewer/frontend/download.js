// A button for a file that the server creates on each click.

import { tabSession } from "./session.js";

export default function mount({ data: { label, fileName }, parentElement }) {
  const [button, alert] = ["button", "span"].map((tag) => parentElement.querySelector(tag));
  button.textContent = label;
  button.onclick = async () => {
    [button.disabled, alert.textContent] = [true, ""];
    try {
      await tabSession.download(`downloads/${encodeURIComponent(fileName)}`);
    } catch (error) {
      alert.textContent = `${label} was not exported. ${error.message}`;
    }
    button.disabled = false;
  };
}
