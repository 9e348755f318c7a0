// Usage: node tour.cjs ENDPOINT [USER PASSWORD]. The tour of the gRPC protocol that ../../grpc_test.cpp describes.
// With a user it uses TLS, and trusts the certificate in GRPC_DEFAULT_SSL_ROOTS_FILE_PATH.
const { existsSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { ConsumeResult, FilterExpression, Producer, PushConsumer, SimpleConsumer } = require("rocketmq-client-nodejs");

const [endpoints, accessKey, accessSecret] = process.argv.slice(2);
const options = {
  endpoints,
  namespace: "",
  requestTimeout: 60_000,
  sslEnabled: Boolean(accessKey),
  sessionCredentials: accessKey && { accessKey, accessSecret },
};
const [UNKNOWN, COMMIT, ROLLBACK] = [0, 1, 2];
const SQL = 2;

const message = (body, more) => ({ topic: "orders", body: Buffer.from(body), ...more });

async function produce() {
  const verdicts = { "checked commit": COMMIT, "checked rollback": ROLLBACK };
  const checker = { check: async (half) => verdicts[half.body.toString()] ?? UNKNOWN };
  const producer = new Producer({ ...options, topic: "orders", checker });
  await producer.startup();
  const half = async (body) => {
    const transaction = producer.beginTransaction();
    await producer.send(message(body), transaction);
    return transaction;
  };

  const properties = new Map([["amount", "150"], ["note", "订单"]]);
  await producer.send(message("normal", { tag: "paid", keys: ["k1", "k2"], properties }));
  for (const body of ["fifo 0", "fifo 1", "fifo 2"]) await producer.send(message(body, { messageGroup: "customer" }));
  await producer.send(message("poison", { properties: new Map([["amount", "50"]]) }));
  await producer.send(message("delayed", { delay: 500 }));
  const recalled = await producer.send(message("recalled", { delay: 3_600_000 }));
  await producer.recallMessage("orders", recalled.recallHandle);
  await (await half("committed")).commit();
  await (await half("rolled back")).rollback();
  await half("checked commit");
  await half("checked rollback");
  return producer;
}

function consume(view) {
  const body = view.body.toString();
  console.log("pushed", body, view.deliveryAttempt);
  const fails = body === "poison" || (body === "fifo 0" && view.deliveryAttempt === 1);
  return fails ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
}

async function receive(consumer) {
  for (;;) {
    const [view] = await consumer.receive(1, 3_600_000);
    if (!view) continue;
    const attributes = [view.tag, view.keys.join(), view.properties.get("note")];
    console.log("simple", view.body.toString(), view.deliveryAttempt, ...attributes);
    return view;
  }
}

async function main() {
  const producer = await produce();
  const pushed = new PushConsumer({
    ...options,
    consumerGroup: "pushed",
    subscriptions: new Map([["orders", "*"]]),
    messageListener: { consume },
  });
  await pushed.startup();
  const subscriptions = new Map([["orders", new FilterExpression("amount > 100", SQL)]]);
  const simple = new SimpleConsumer({ ...options, consumerGroup: "simple", subscriptions });
  await simple.startup();
  await simple.changeInvisibleDuration(await receive(simple), 100);
  await simple.ack(await receive(simple));

  while (!existsSync(`${process.env.HOME}/finish`)) await sleep(10);
  for (const client of [simple, pushed, producer]) await client.shutdown();
}

main().then(
  () => process.exit(0),
  (failure) => {
    console.error(failure);
    process.exit(1);
  },
);
