"""Usage: tour.py ENDPOINT [USER PASSWORD]. The tour of the gRPC protocol that ../grpc_test.cpp describes.

With a user it uses TLS, and trusts the certificate in GRPC_DEFAULT_SSL_ROOTS_FILE_PATH.
"""
import os
import sys
import time
from pathlib import Path

from rocketmq import (ClientConfiguration, ConsumeResult, Credentials, FilterExpression, Message, MessageListener,
                      Producer, PushConsumer, SimpleConsumer, TransactionChecker, TransactionResolution)
from rocketmq.grpc_protocol import FilterType
from rocketmq.v5.util import Misc

Misc._Misc__LOCAL_IP = "127.0.0.1"  # Otherwise it finds its address by connecting a socket to a public one.
CONFIG = ClientConfiguration(sys.argv[1], Credentials(*sys.argv[2:]), request_timeout=60)
TLS = len(sys.argv) > 2


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def message(body, properties=(), **fields):
    made = Message()
    made.topic = "orders"
    made.body = body.encode()
    for name, value in fields.items():
        setattr(made, name, value)
    for name, value in properties:
        made.add_property(name, value)
    return made


class Checker(TransactionChecker):
    def check(self, message):
        verdicts = {b"checked commit": TransactionResolution.COMMIT,
                    b"checked rollback": TransactionResolution.ROLLBACK}
        return verdicts.get(message.body, TransactionResolution.TRANSACTION_RESOLUTION_UNSPECIFIED)


class Listener(MessageListener):
    def consume(self, message):
        say("pushed", message.body.decode(), message.delivery_attempt)
        fails = message.body == b"poison" or (message.body == b"fifo 0" and message.delivery_attempt == 1)
        return ConsumeResult.FAILURE if fails else ConsumeResult.SUCCESS


def half(producer, body):
    transaction = producer.begin_transaction()
    producer.send(message(body), transaction)
    return transaction


def produce():
    producer = Producer(CONFIG, ("orders",), checker=Checker(), tls_enable=TLS)
    producer.startup()
    normal = message("normal", [("amount", "150"), ("note", "订单")], tag="paid", keys="k1")
    normal.keys = "k2"
    producer.send(normal)
    for body in ("fifo 0", "fifo 1", "fifo 2"):
        producer.send(message(body, message_group="customer"))
    producer.send(message("poison", [("amount", "50")]))
    producer.send(message("delayed", delivery_timestamp=int(time.time()) + 1))
    recalled = producer.send(message("recalled", delivery_timestamp=int(time.time()) + 3600))
    producer.recall_message("orders", recalled.recall_handle)
    half(producer, "committed").commit()
    half(producer, "rolled back").rollback()
    half(producer, "checked commit")
    half(producer, "checked rollback")
    return producer


def receive(consumer):
    while not (views := consumer.receive(1, 3600)):
        pass
    view = views[0]
    say("simple", view.body.decode(), view.delivery_attempt, view.tag, ",".join(sorted(view.keys)),
        view.properties["note"])
    return view


def main():
    producer = produce()
    pushed = PushConsumer(CONFIG, "pushed", Listener(), {"orders": FilterExpression()}, tls_enable=TLS)
    pushed.startup()
    simple = SimpleConsumer(CONFIG, "simple", {"orders": FilterExpression("amount > 100", FilterType.SQL)},
                            tls_enable=TLS)
    simple.startup()
    simple.change_invisible_duration(receive(simple), 1)
    simple.ack(receive(simple))

    while not (Path.home() / "finish").exists():
        time.sleep(0.01)
    for client in (simple, pushed, producer):
        client.shutdown()


main()
