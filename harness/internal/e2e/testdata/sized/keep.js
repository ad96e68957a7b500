// A service that keeps BYTES in its heap for each request, until it holds MOST such blocks.
const kept = [];
require("http").createServer((_, response) => {
  if (kept.length < process.env.MOST) kept.push(new Array(Math.ceil(process.env.BYTES / 8)).fill(0.5));
  response.end(JSON.stringify(process.versions));
}).listen(8080);
