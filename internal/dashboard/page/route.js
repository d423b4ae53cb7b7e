// The fragment of the address says what is shown, as in #calls?outcome=unknown, so that Back and bookmarks work.

export function route() {
	const [, view = "", query] = location.hash.match(/^#([^?]*)\??(.*)$/) ?? [];
	return { view, params: new URLSearchParams(query) };
}

/** @type {(view: string, params?: Record<string, string>) => string} */
export function href(view, params = {}) {
	const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value !== ""));
	return query.size > 0 ? `#${view}?${query}` : `#${view}`;
}

/** The present address, with one parameter changed. @type {(name: string, value: string) => string} */
export function amended(name, value) {
	const { view, params } = route();
	return href(view, { ...Object.fromEntries(params), [name]: value });
}
