import { presetPicker } from "./providers.js";

presetPicker(document.getElementById("new-provider"));
