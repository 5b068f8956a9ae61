import asyncio
from collections import Counter

import aiohttp

from tests.support.customers import customer
from tests.support.scene import Scene


async def test_two_proxies_that_get_one_id_at_the_same_moment_publish_it_once(
    kafka, tmp_path, redis_url, start_server
):
    scene = Scene(kafka, tmp_path, quality=[{"name": "once", "unique": "id"}])
    env = scene.env(state_url=redis_url, topics=scene.topic)
    with start_server("gatekeeper", env=env) as first, start_server("gatekeeper", env=env) as second:
        async with aiohttp.ClientSession() as session:

            async def post(proxy, number):
                url = f"{proxy.url}/v1/topics/{scene.topic}/events"
                async with session.post(url, json=customer(number)) as response:
                    return response.status

            pairs = [asyncio.gather(post(first, number), post(second, number)) for number in range(200)]
            statuses = await asyncio.gather(*pairs)
    assert all(sorted(pair) == [200, 422] for pair in statuses)
    assert Counter(event["id"] for event in scene.published()) == Counter(
        f"c-{number}" for number in range(200)
    )
    assert [letter["violations"][0]["code"] for letter in scene.letters()] == ["duplicate"] * 200
