BEGIN TRANSACTION;
CREATE TABLE audit (
	id INTEGER NOT NULL,
	at BIGINT NOT NULL,
	actor TEXT NOT NULL,
	action TEXT NOT NULL,
	target TEXT NOT NULL,
	detail TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1798195293591,'anonymous','config.set',':.:','{"before":null,"after":{"compatibilityLevel":"FULL"}}');
INSERT INTO "audit" VALUES(2,1798195293637,'anonymous','config.set','orders','{"before":null,"after":{"compatibilityLevel":"NONE"}}');
INSERT INTO "audit" VALUES(3,1798195293661,'anonymous','config.set',':.eu:','{"before":null,"after":{"normalize":true}}');
INSERT INTO "audit" VALUES(4,1798195293684,'anonymous','config.set','short','{"before":null,"after":{"alias":"orders"}}');
INSERT INTO "audit" VALUES(5,1798195293858,'anonymous','version.register','address','{"version":1,"id":1}');
INSERT INTO "audit" VALUES(6,1798195293877,'anonymous','version.register','orders','{"version":1,"id":2}');
INSERT INTO "audit" VALUES(7,1798195293923,'anonymous','version.register','orders','{"version":2,"id":3}');
INSERT INTO "audit" VALUES(8,1798195293963,'anonymous','version.delete','orders','{"version":1,"id":2}');
INSERT INTO "audit" VALUES(9,1798195294335,'anonymous','version.register',':.eu:proto','{"version":1,"id":1}');
INSERT INTO "audit" VALUES(10,1798195294595,'anonymous','version.register','hidden','{"version":1,"id":4}');
INSERT INTO "audit" VALUES(11,1798195294638,'anonymous','version.delete','hidden','{"version":1,"id":4}');
INSERT INTO "audit" VALUES(12,1798195294663,'anonymous','mode.set','address','{"before":null,"after":{"mode":"READONLY"}}');
INSERT INTO "audit" VALUES(13,1798195294744,'anonymous','subject.claim','orders-value','{"contract":"orders"}');
INSERT INTO "audit" VALUES(14,1798195294744,'anonymous','version.register','orders-value','{"version":1,"id":5}');
INSERT INTO "audit" VALUES(15,1798195294744,'anonymous','config.set','orders-value','{"before":null,"after":{"compatibilityLevel":"FULL_TRANSITIVE","compatibilityPolicy":"LENIENT","compatibilityGroup":"application.major.version"}}');
INSERT INTO "audit" VALUES(16,1798195294744,'anonymous','contract.create','orders','{"version":"1.0.0","before":null,"after":{"status":"active","sunset":null}}');
INSERT INTO "audit" VALUES(17,1798195294744,'anonymous','consumer.create','till','{"before":null,"after":{"format":1,"consumer":"till","team":"shop","description":"","reads":[]}}');
INSERT INTO "audit" VALUES(18,1798195294833,'anonymous','version.register','gone','{"version":1,"id":6}');
INSERT INTO "audit" VALUES(19,1798195294859,'anonymous','version.delete','gone','{"version":1,"id":6}');
INSERT INTO "audit" VALUES(20,1798195294879,'anonymous','version.purge','gone','{"version":1,"id":6}');
CREATE TABLE consents (
	contract_id TEXT NOT NULL,
	version TEXT NOT NULL,
	digest TEXT NOT NULL,
	reason TEXT NOT NULL,
	given_by TEXT NOT NULL,
	given_at BIGINT NOT NULL,
	sunset DATE,
	PRIMARY KEY (contract_id, version, digest)
);
INSERT INTO "consents" VALUES('orders','1.0.0','0f1e2d3c','The till has moved.','anonymous',1798195295017,'2030-01-01');
CREATE TABLE consumers (
	name TEXT NOT NULL,
	pushed_by TEXT NOT NULL,
	pushed_at BIGINT NOT NULL,
	consumer TEXT NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "consumers" VALUES('till','anonymous',1798195294744,'{"format":1,"consumer":"till","team":"shop","description":"","reads":[]}');
CREATE TABLE contexts (
	name TEXT NOT NULL,
	last_id INTEGER NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "contexts" VALUES('.eu',1);
INSERT INTO "contexts" VALUES('.',6);
CREATE TABLE edges (
	kind TEXT NOT NULL,
	source TEXT NOT NULL,
	target TEXT NOT NULL,
	reported_by TEXT NOT NULL,
	reported_at BIGINT NOT NULL,
	PRIMARY KEY (kind, source, target)
);
INSERT INTO "edges" VALUES('relay','orders.raw','orders','anonymous',1798195295017);
CREATE TABLE ownerships (
	subject TEXT NOT NULL,
	contract_id TEXT NOT NULL,
	PRIMARY KEY (subject, contract_id)
);
INSERT INTO "ownerships" VALUES('orders-value','orders');
CREATE TABLE referrers (
	subject TEXT NOT NULL,
	version INTEGER NOT NULL,
	context TEXT NOT NULL,
	schema_id INTEGER NOT NULL,
	PRIMARY KEY (subject, version, context, schema_id)
);
INSERT INTO "referrers" VALUES('address',1,'.',3);
CREATE TABLE registry_migration (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT registry_migration_pkc PRIMARY KEY (version_num)
);
INSERT INTO "registry_migration" VALUES('1');
CREATE TABLE release_topics (
	topic TEXT NOT NULL,
	contract_id TEXT NOT NULL,
	version TEXT NOT NULL,
	PRIMARY KEY (topic, contract_id, version)
);
INSERT INTO "release_topics" VALUES('orders','orders','1.0.0');
CREATE TABLE releases (
	contract_id TEXT NOT NULL,
	version TEXT NOT NULL,
	schema_id INTEGER,
	key_schema_id INTEGER,
	pushed_by TEXT NOT NULL,
	pushed_at BIGINT NOT NULL,
	summary TEXT NOT NULL,
	contract TEXT NOT NULL,
	PRIMARY KEY (contract_id, version)
);
INSERT INTO "releases" VALUES('orders','1.0.0',5,NULL,'anonymous',1798195294744,'{"contract_id":"orders","version":"1.0.0","owner":"shop","description":"","topic":"orders","subject":"orders-value","status":"active","sunset":null,"type":"AVRO"}','{"format":1,"contract_id":"orders","version":"1.0.0","owner":"shop","description":"","topic":"orders","subject":"orders-value","status":"active","sunset":null,"compatibility":"FULL_TRANSITIVE","key":null,"schema_source":{"type":"AVRO","text":"{\"type\": \"record\", \"name\": \"Order\", \"fields\": []}","references":[],"message":null,"descriptor":null},"framing":"confluent","unknown_fields":null,"enforcement":"enforce","tombstones":false,"rename":{},"rules":[],"pii":{},"sla":{"event_time":null,"freshness_seconds":null,"availability":null,"volume":null},"metadata":{},"examples":[],"environments":{},"breaking_change":null,"not_enforced":[]}');
CREATE TABLE schemas (
	context TEXT NOT NULL,
	id INTEGER NOT NULL,
	guid TEXT NOT NULL,
	type TEXT NOT NULL,
	fingerprint TEXT,
	essence TEXT,
	"references" TEXT NOT NULL,
	metadata TEXT,
	rule_set TEXT,
	text TEXT NOT NULL,
	descriptor TEXT,
	PRIMARY KEY (context, id)
);
INSERT INTO "schemas" VALUES('.',1,'d401be2b-c150-bcc5-4146-b1770d0f601e','AVRO','449c1b655fda5d1f04f5b0b38b674d618fc8955347c0e7401914fdbc6d175968','449c1b655fda5d1f04f5b0b38b674d618fc8955347c0e7401914fdbc6d175968','[]','{"properties":{"team":"shop"}}','{"domainRules":[{"name":"r"}]}','{"type":"record","name":"Address","fields":[{"name":"city","type":"string"}]}',NULL);
INSERT INTO "schemas" VALUES('.',2,'ef524ea1-b91e-7317-3d93-8ade36c1db32','AVRO','0d49d66c7a4d39fc412c3bc4d4af912787a095817f579497866cf9772349ac08','0d49d66c7a4d39fc412c3bc4d4af912787a095817f579497866cf9772349ac08','[]',NULL,NULL,'"int"',NULL);
INSERT INTO "schemas" VALUES('.',3,'f2c6b07a-09d6-40cb-8362-40708c2f214d','AVRO','d375217170e63dfef576a82c8322dbf310be7e21ac7fa65310d06817732b5ee5','75771a55af23ad978c6d80d2945c1e2ce1c2ce9ed6b034e56611aec61e44b562','[{"name":"Address","subject":"address","version":1}]',NULL,NULL,'{"type":"record","name":"Order","fields":[{"name":"to","type":"Address"}]}',NULL);
INSERT INTO "schemas" VALUES('.eu',1,'82a5454e-71eb-dd90-f20c-1cc3a6de8627','PROTOBUF','b294e54a08c125f6873c9120c329a693382cd8f69f7b4b57f87460b710bb5551','b294e54a08c125f6873c9120c329a693382cd8f69f7b4b57f87460b710bb5551','[]',NULL,NULL,'syntax = "proto3";

message M {
  int32 n = 1;
}
','CgdkZWZhdWx0IhEKAU0SDAoBbhgBIAEoBVIBbkoZCgoKAgQAEgQCAAQBCgsKBAQAAgASAwMCDmIGcHJvdG8z');
INSERT INTO "schemas" VALUES('.',4,'01fc056e-ed58-c88f-e1c5-07fcd84dd4b7','JSON','faf94d60ef7eb1ebcd155f202fa2a0c658f922d783775f4b64586b9ef68c814b','faf94d60ef7eb1ebcd155f202fa2a0c658f922d783775f4b64586b9ef68c814b','[]',NULL,NULL,'{"type":"object"}',NULL);
INSERT INTO "schemas" VALUES('.',5,'5bcb9cc3-a78f-653a-eaf2-8e8fec19a367','AVRO','d32b593f77491dcfb11972c115f4d4322e97619539391bd91cef97f6f24e038d','d32b593f77491dcfb11972c115f4d4322e97619539391bd91cef97f6f24e038d','[]','{"properties":{"application.major.version":"1"}}',NULL,'{"type":"record","name":"Order","fields":[]}',NULL);
CREATE TABLE settings (
	kind TEXT NOT NULL,
	scope TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY (kind, scope)
);
INSERT INTO "settings" VALUES('config',':.:','{"compatibilityLevel":"FULL"}');
INSERT INTO "settings" VALUES('config','orders','{"compatibilityLevel":"NONE"}');
INSERT INTO "settings" VALUES('config',':.eu:','{"normalize":true}');
INSERT INTO "settings" VALUES('config','short','{"alias":"orders"}');
INSERT INTO "settings" VALUES('mode','address','{"mode":"READONLY"}');
INSERT INTO "settings" VALUES('config','orders-value','{"compatibilityLevel":"FULL_TRANSITIVE","compatibilityPolicy":"LENIENT","compatibilityGroup":"application.major.version"}');
CREATE TABLE state (
	registry_id TEXT NOT NULL,
	revision BIGINT NOT NULL,
	PRIMARY KEY (registry_id)
);
INSERT INTO "state" VALUES('f66ae65d-edd8-4a5c-86ba-43eeec1af6e5',16);
CREATE TABLE versions (
	subject TEXT NOT NULL,
	version INTEGER NOT NULL,
	context TEXT NOT NULL,
	schema_id INTEGER NOT NULL,
	deleted BOOLEAN NOT NULL,
	PRIMARY KEY (subject, version)
);
INSERT INTO "versions" VALUES('address',1,'.',1,0);
INSERT INTO "versions" VALUES('orders',1,'.',2,1);
INSERT INTO "versions" VALUES('orders',2,'.',3,0);
INSERT INTO "versions" VALUES(':.eu:proto',1,'.eu',1,0);
INSERT INTO "versions" VALUES('hidden',1,'.',4,1);
INSERT INTO "versions" VALUES('orders-value',1,'.',5,0);
CREATE INDEX schemas_by_guid ON schemas (guid);
CREATE INDEX schemas_by_fingerprint ON schemas (fingerprint, context);
CREATE INDEX schemas_by_essence ON schemas (essence, context);
CREATE INDEX versions_by_schema ON versions (context, schema_id, subject);
CREATE INDEX referrers_by_schema ON referrers (context, schema_id);
CREATE INDEX audit_by_target ON audit (target, at);
COMMIT;
