// A service that holds a table in its heap, and counts each request in Redis.
const http = require("http");
const net = require("net");

const table = Array.from({ length: 200000 }, (_, id) => ({ id, name: `item ${id}` }));
const redis = net.connect(6379, process.env.REDIS_HOST);
const waiting = [];
redis.on("data", (data) => {
  for (const line of data.toString().split("\r\n").filter(Boolean)) {
    const hits = Number(line.slice(1));
    waiting.shift().end(JSON.stringify({ hits, items: table.slice(hits % 1000, (hits % 1000) + 200) }));
  }
});
redis.on("connect", () => {
  http.createServer((_, response) => {
    waiting.push(response);
    redis.write("INCR hits\r\n");
  }).listen(3000);
});
