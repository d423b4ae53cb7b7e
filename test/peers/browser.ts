// A browser for the Go tests to steer. Each line of stdin is a JSON array, a step's name and its arguments;
// each line of stdout is what came of one. The arguments of the program are Chromium's path and the patience in ms.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
	executablePath: process.argv[2],
	args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
	timeout: Number(process.argv[3]),
});

const errors: string[] = [];

async function newProfile() {
	const page = await browser.newPage();
	page.setDefaultTimeout(Number(process.argv[3]));
	page.on("pageerror", (error) => errors.push(String(error)));
	page.on("console", (message) => /Content.Security.Policy|Trusted/.test(message.text()) && errors.push(message.text()));
	return page;
}

let page = await newProfile();

const steps: Record<string, (a: string, b: string) => Promise<unknown>> = {
	open: (url) => page.goto(url).then(() => null),
	newProfile: async () => {
		page = await newProfile();
	},
	resize: (width, height) => page.setViewportSize({ width: Number(width), height: Number(height) }),
	await: (selector) => page.locator(selector).first().waitFor(),
	click: (selector) => page.locator(selector).click(),
	fill: (selector, text) => page.locator(selector).fill(text),
	press: (key) => page.keyboard.press(key),
	evaluate: (script) => page.evaluate(script),
	errors: async () => errors.splice(0).join("\n"),
};

for await (const line of createInterface({ input: process.stdin })) {
	const [name, a, b] = JSON.parse(line);
	try {
		console.log(JSON.stringify({ value: String((await steps[name]?.(a, b)) ?? "") }));
	} catch (error) {
		const shown = await page.innerText("body").catch(String);
		console.log(JSON.stringify({ error: `${error}\nThe page shows:\n${shown}` }));
	}
}
await browser.close();
