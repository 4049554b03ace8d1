// An invitation's token is in the link's fragment, so that it is posted and never appears in a logged address.
function open() {
  if (!location.hash) return;
  const form = document.getElementById("open");
  form.elements.token.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.submit();
}

addEventListener("hashchange", open);
open();
