// Preloaded into programs that have no option for it, so that they listen on loopback alone.

import dns from "node:dns";
import { Server } from "node:net";

const HOST = "127.0.0.1";
const [listen, lookup] = [Server.prototype.listen, dns.lookup];

Server.prototype.listen = function (port, ...rest) {
  // On a loaded machine, closing idle connections after 5 s would cut off requests at random.
  this.keepAliveTimeout = 0;
  // Node.js looks a host up before it binds, and callers ask for the port straight away.
  dns.lookup = (_host, _options, found) => found(null, [{ address: HOST, family: 4 }]);
  try {
    return listen.call(this, port, HOST, ...rest.filter((item) => typeof item === "function"));
  } finally {
    dns.lookup = lookup;
  }
};
