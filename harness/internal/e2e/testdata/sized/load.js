// node load.js URL RATE SECONDS sends requests at a fixed rate, and exits with 1 if any fails.
const http = require("http");
const [url, rate, seconds] = process.argv.slice(2);
// Node's server closes a connection that has been idle for 5 s, and a request that is sent on it just then fails. The
// agent's timeout closes an idle one first. A request has its own timeout.
const agent = new http.Agent({ keepAlive: true, timeout: 1000 });
const fail = (why) => {
  console.error(why);
  process.exit(1);
};
const start = Date.now();
let sent = 0;
let answered = 0;
setInterval(() => {
  for (; sent < Math.min((Date.now() - start) / 1000, seconds) * rate; sent++) {
    http.get(url, { agent, timeout: 5000 }, (response) => {
      if (response.statusCode !== 200) fail(response.statusCode);
      response.resume().on("error", fail).on("end", () => ++answered >= seconds * rate && process.exit(0));
    }).on("error", fail).on("timeout", () => fail("timeout"));
  }
}, 2);
