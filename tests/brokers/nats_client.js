// A private process on npm's NATS client. It answers each line of JSON on its input with one on its output.
import { createInterface } from "node:readline";
import { AckPolicy, DeliverPolicy, connect, createInbox, headers, nkeys } from "nats";

/** @typedef {import("nats").NatsConnection} Connection */
/** @typedef {{to: string, fields: Record<string, string>, body: string}} Outgoing */

/** @type {Connection} */
let connection;

/** @param {Record<string, string>} fields */
function headersOf(fields) {
  const all = headers();
  for (const [name, value] of Object.entries(fields)) all.set(name, value);
  return all;
}

/** @param {{subject: string, headers?: import("nats").MsgHdrs, data: Uint8Array}} message */
function shown({ subject, headers: given, data }) {
  const fields = Object.fromEntries(given ? given.keys().map((name) => [name, given.get(name)]) : []);
  return { subject, fields, body: Buffer.from(data).toString("base64") };
}

/**
 * A NATS JWT by which `issuer` vouches for `subject`.
 * @param {any} issuer
 * @param {any} subject
 * @param {object} claims
 */
function token(issuer, subject, claims) {
  const unsigned = [
    { typ: "JWT", alg: "ed25519-nkey" },
    { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { ...claims, version: 2 } },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${unsigned}.${Buffer.from(issuer.sign(Buffer.from(unsigned))).toString("base64url")}`;
}

/** @type {Record<string, (order: any) => Promise<unknown>>} */
const operations = {
  /** @param {import("nats").ConnectionOptions} options */
  async connect(options) {
    await connection?.close();
    connection = await connect({ ...options, reconnect: false });
  },

  async accounts() {
    const [operator, user] = [nkeys.createOperator(), nkeys.createUser()];
    const [system, account] = [nkeys.createAccount(), nkeys.createAccount()];
    const unlimited = { subs: -1, data: -1, payload: -1 };
    const limits = { ...unlimited, conn: -1, mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };
    const configuration = {
      operator: token(operator, operator, { type: "operator" }),
      system_account: system.getPublicKey(),
      resolver: "MEMORY",
      resolver_preload: {
        [system.getPublicKey()]: token(operator, system, { type: "account" }),
        [account.getPublicKey()]: token(operator, account, { type: "account", limits }),
      },
    };
    const blocks = {
      "NATS USER JWT": token(account, user, { type: "user", ...unlimited }),
      "USER NKEY SEED": Buffer.from(user.getSeed()).toString(),
    };
    const credentials = Object.entries(blocks)
      .map(([name, text]) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`)
      .join("\n");
    return { configuration, credentials };
  },

  /** @param {{messages: Outgoing[]}} order */
  async send({ messages }) {
    const stream = connection.jetstream({ timeout: 20_000 });
    await Promise.all(
      messages.map(({ to, fields, body }) =>
        stream.publish(to, Buffer.from(body, "base64"), { headers: headersOf(fields) }),
      ),
    );
  },

  /**
   * A plain publish, which then waits for the gateway's own confirmation.
   * @param {Outgoing} message
   */
  async confirmed({ to, fields, body }) {
    const confirmTo = createInbox();
    const confirmations = connection.subscribe(confirmTo, { max: 1, timeout: 60_000 });
    connection.publish(to, Buffer.from(body, "base64"), { headers: headersOf({ ...fields, confirmTo }) });
    return shown((await confirmations[Symbol.asyncIterator]().next()).value);
  },

  /** @param {{stream: string, name: string, from: string, only_new?: boolean}} order */
  async subscribe({ stream, name, from, only_new }) {
    const manager = await connection.jetstreamManager({ timeout: 60_000 });
    await manager.consumers.add(stream, {
      durable_name: name,
      filter_subject: from,
      ack_policy: AckPolicy.Explicit,
      ack_wait: 5e9,
      deliver_policy: only_new ? DeliverPolicy.New : DeliverPolicy.All,
    });
  },

  /** @param {{stream: string, name: string}} order */
  async receive({ stream, name }) {
    const messages = [];
    const options = { batch: 500, no_wait: true };
    const fetched = connection.jetstream().fetch(stream, name, options);
    // A cluster may never answer a fetch that came while the consumer had no leader.
    setTimeout(() => fetched.stop(), 5000).unref();
    for await (const message of fetched) {
      message.ack();
      messages.push(shown(message));
    }
    await connection.flush();
    return messages;
  },

  /** @param {{subject: string, body?: object, timeout?: number}} order */
  async api({ subject, body, timeout = 60_000 }) {
    return (await connection.request(subject, body ? JSON.stringify(body) : "", { timeout })).json();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { operation, ...order } = JSON.parse(line);
  const answer = await operations[operation](order).then(
    (result) => ({ result: result ?? null }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(answer));
}
process.exit();
