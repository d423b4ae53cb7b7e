// Package dashboard is the web page at /ui/, and the loopback server with which `holdfast ui` shows it.
//
// The page is static and holds no secret. It learns everything from /api/, with a Bearer token and
// never a cookie, since browsers send a host's cookies to all its ports. So it keeps Apart as the
// API does, and another site's page has nothing to borrow.
//
// Other people's text stays text: the page builds its elements one by one, and its
// Content-Security-Policy makes the browser refuse any string as markup or script.
package dashboard
