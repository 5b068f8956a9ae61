// Registers an order that refers to an address, in each format, and prints what a second client reads back.
const assert = require("node:assert");
const [modules, host] = process.argv.slice(2);
const { SchemaRegistry } = require(`${modules}/@kafkajs/confluent-schema-registry`);

const record = (name, fields) => JSON.stringify({ type: "record", namespace: "shop", name, fields });
const object = (more, properties) => JSON.stringify({ ...more, type: "object", properties });
const text = { type: "string" };
const schemas = {
  AVRO: {
    name: "shop.Address",
    address: record("Address", [{ name: "city", ...text }]),
    order: record("Order", [{ name: "id", ...text }, { name: "to", type: "shop.Address" }]),
  },
  JSON: {
    name: "urn:shop:address",
    address: object({ $id: "urn:shop:address" }, { city: text }),
    order: object({}, { id: text, to: { $ref: "urn:shop:address" } }),
  },
  PROTOBUF: {
    name: "address.proto",
    address: 'syntax = "proto3"; package shop; message Address { string city = 1; }',
    order: 'syntax = "proto3"; package shop; import "address.proto"; message Order { string id = 1; Address to = 2; }',
  },
};

async function main() {
  const writer = new SchemaRegistry({ host });
  const read = {};
  for (const [type, { name, address, order }] of Object.entries(schemas)) {
    await writer.register({ type, schema: address }, { subject: `${type}-address` });
    const references = [{ name, subject: `${type}-address`, version: 1 }];
    const subject = `${type}-order`;
    const { id } = await writer.register({ type, schema: order, references }, { subject });
    assert.equal((await writer.register({ type, schema: order, references }, { subject })).id, id);
    assert.equal(await writer.getLatestSchemaId(subject), id);
    assert.equal(await writer.getRegistryId(subject, 1), id);
    const payload = await writer.encode(id, { id: "a", to: { city: "Oslo" } });
    read[type] = await new SchemaRegistry({ host }).decode(payload);
  }
  const broken = { type: "AVRO", schema: record("Order", [{ name: "id", type: "int" }]) };
  read.refusal = await writer.register(broken, { subject: "AVRO-order" }).catch((error) => error.status);
  console.log(JSON.stringify(read));
}

main();
