// A host in a process of its own. It stores an entity, sends its gateway's process id, and stays.

import { call, open } from "./host.mjs";

const { client, pid } = await open(process.argv[2], "memory");
const entity = { name: "from the other host", entityType: "note", observations: [] };
await call(client, "memory_create_entities", { entities: [entity] });
process.send(pid);
