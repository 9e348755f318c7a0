"""Usage: wrapper.py NAME_SERVER. Sends and consumes through PyPI's rocketmq, which wraps RocketMQ's C++ client.

It prints what it receives, fails "poison" once, and runs until it is killed.
"""
import os
import sys
import time

from rocketmq.client import Message, Producer, PullConsumer, PushConsumer


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def started(client):
    client.set_namesrv_addr(sys.argv[1])
    client.start()
    return client


def consume(message):
    say("pushed", message.body.decode(), message.reconsume_times, message.get_property("note").decode())
    if message.body == b"poison" and message.reconsume_times == 0:
        raise RuntimeError("as the scenario says")


def main():
    producer = started(Producer("shop", timeout=60_000))
    for body, tag in (("paid", "paid"), ("other", "other"), ("poison", "paid")):
        message = Message("orders")
        message.set_body(body)
        message.set_tags(tag)
        message.set_property("note", "订单")
        producer.send_sync(message)

    say("pulled", *sorted(message.body.decode() for message in started(PullConsumer("pullers")).pull("orders")))
    consumer = PushConsumer("stock")
    consumer.subscribe("orders", consume, "paid")
    started(consumer)
    while True:
        time.sleep(1)


main()
