// Applies the chosen theme before the page is drawn, so that the other never flashes.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
