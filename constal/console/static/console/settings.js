// What the settings forms do in the browser. Each works without it.
