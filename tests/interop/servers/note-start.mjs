// Preloaded into a real server, so that a test can count its processes.

import { appendFileSync } from "node:fs";

appendFileSync(process.env.STARTS_FILE, `${process.pid}\n`);
