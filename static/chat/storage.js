// A JSON value in localStorage or sessionStorage, either of which can be switched off or full.

export const kept = (area, key) => ({
  get() {
    try {
      return JSON.parse(window[area].getItem(key));
    } catch {}
  },
  set(value) {
    try {
      window[area].setItem(key, JSON.stringify(value));
    } catch {}
  },
});
