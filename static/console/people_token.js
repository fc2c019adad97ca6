// This page answers a POST. Reloading it or coming back must lead to the list, not create another token.
history.replaceState(null, "", document.getElementById("done").href);
