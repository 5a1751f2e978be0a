"""A synthetic sample: made-up posts in five languages, in the shape of Twitter's v1 stream.

The posts are put together at random from the phrases below, and no real account wrote any of them. As
on the real service, some writers have left their language setting at `en`, and a few have any other.
"""

import json
import random
import sys
from collections.abc import Iterator

PHRASES = {
    "en": (
        "good morning|honestly|guess what|by the way|sorry everyone|at last|well then|once again",
        "the train|my neighbour|our teacher|the little dog|this week's bread|my old laptop|the night bus|her brother",
        "was late again|looks wonderful|made me laugh|has gone missing|smells of rain|needs a holiday|kept us waiting",
        "this morning|before breakfast|near the station|all weekend|without warning|in the kitchen|after work",
    ),
    "es": (
        "buenos días|la verdad|adivina qué|por cierto|perdón a todos|por fin|pues bien|otra vez",
        "el tren|mi vecina|nuestro profesor|el perrito|el pan de hoy|mi viejo portátil|el autobús|su hermano",
        "llegó tarde|se ve precioso|me hizo reír|ha desaparecido|huele a lluvia|necesita vacaciones|nos hizo esperar",
        "esta mañana|antes de desayunar|cerca de la estación|todo el domingo|sin avisar|en la cocina|tras el trabajo",
    ),
    "id": (
        "selamat pagi|sejujurnya|coba tebak|ngomong-ngomong|maaf semuanya|akhirnya|baiklah|sekali lagi",
        "keretanya|tetangga saya|guru kami|anjing kecil itu|roti minggu ini|laptop lamaku|bus malam|kakaknya",
        "terlambat lagi|kelihatan bagus|membuatku tertawa|sudah hilang|berbau hujan|butuh liburan|bikin kami menunggu",
        "tadi pagi|sebelum sarapan|dekat stasiun|sepanjang akhir pekan|tanpa kabar|di dapur|sepulang kerja",
    ),
    "ru": (
        "доброе утро|честно говоря|представляете|кстати|простите все|наконец-то|ну что ж|и снова",
        "поезд|мой сосед|наш учитель|маленький пёс|свежий хлеб|мой старый ноутбук|ночной автобус|её брат",
        "опять опоздал|выглядит чудесно|меня рассмешил|куда-то пропал|пахнет дождём|хочет в отпуск|заставил ждать",
        "сегодня утром|перед завтраком|возле вокзала|все выходные|без предупреждения|на кухне|после работы",
    ),
    "ja": (
        "おはよう|正直に言うと|聞いてよ|ところで|みんなごめん|やっと|さてと|またしても",
        "今朝は|朝ごはんの前に|駅の近くで|週末ずっと|何も言わずに|台所で|仕事のあとで",
        "電車が|隣の人が|先生が|小さな犬が|今週のパンが|古いパソコンが|夜行バスが|彼女の弟が",
        "また遅れた|素敵に見える|笑わせてくれた|いなくなった|雨の匂いがする|休みを欲しがる|待たせてきた",
    ),
}


def sentence(language: str, rng: random.Random) -> str:
    opening, *rest = (rng.choice(choices.split("|")) for choices in PHRASES[language])
    return f"{opening}、{''.join(rest)}" if language == "ja" else f"{opening}, {' '.join(rest)}"


def posts(count: int, seed: int = 0, wrong: float = 0.1) -> Iterator[dict[str, str]]:
    """Rows of id, text, label, author, and `true`, the language that the text is really in."""
    rng = random.Random(seed)
    for number in range(count):
        true = rng.choices(list(PHRASES), [4, 2, 2, 1, 1])[0]
        label = true
        if rng.random() < wrong:
            label = "en" if true != "en" and rng.random() < 0.8 else rng.choice([x for x in PHRASES if x != true])
        id_, author = f"{seed + 1}{number:06}", f"{seed + 1}{rng.randrange(count):06}"
        yield {"id": id_, "text": sentence(true, rng), "label": label, "author": author, "true": true}


def tweet(post: dict[str, str]) -> dict[str, object]:
    user = {"id_str": post["author"], "screen_name": f"synthetic{post['author']}", "lang": post["label"]}
    return {"id_str": post["id"], "text": post["text"], "created_at": "Wed Sep 28 12:00:00 +0000 2011", "user": user}


def sample() -> str:
    """3,000 posts as JSON Lines; twenty more are one bot's copies under the wrong language."""
    rows = list(posts(3_000))
    advert = "доброе утро, свежий хлеб пахнет чудесно возле вокзала сегодня"
    rows += [{"id": f"9{number:06}", "text": advert, "label": "en", "author": "9000000"} for number in range(20)]
    return "".join(json.dumps(tweet(row)) + "\n" for row in rows)


if __name__ == "__main__":
    sys.stdout.write(sample())
