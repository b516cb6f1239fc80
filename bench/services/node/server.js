// Prices a basket in plain JavaScript, so that its speed depends on the JIT compiler.
const http = require("node:http");

const basket = Array.from({ length: 300 }, (_, id) => ({ id, price: id % 97, count: 1 + (id % 3) }));

function total() {
  let sum = 0;
  for (const item of basket) sum += item.price * item.count;
  return sum;
}

http
  .createServer((request, response) => {
    response.setHeader("Content-Type", "application/json");
    response.end(JSON.stringify({ total: total() }));
  })
  .listen(process.env.PORT, "0.0.0.0");
