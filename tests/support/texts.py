"""Text of many kinds, written for these tests. After a change, run tests/unit/state/tokens/count_o200k.py."""

import base64
import json
import random
import uuid

_rng = random.Random(0)

TEXTS = {
    "english": "The nightly job scans every table, so the invoices go out late. We could move it to a queue next week.",
    "german": "Die Rechnungsstellung läuft seit gestern ungewöhnlich langsam, weil die Datenbankverbindung abbricht.",
    "finnish": "Laskutusjärjestelmä hidastui eilen, koska tietokantayhteys katkeaa jatkuvasti yöllisen ajon aikana.",
    "russian": "Со вчерашнего дня счета выставляются медленно, потому что соединение с базой постоянно обрывается.",
    "arabic": "أصبح إصدار الفواتير بطيئا منذ أمس لأن الاتصال بقاعدة البيانات ينقطع باستمرار أثناء الليل.",
    "hindi": "कल से बिल बहुत धीरे बन रहे हैं, क्योंकि डेटाबेस से संपर्क रात में बार-बार टूट जाता है।",
    "thai": "ตั้งแต่เมื่อวานการออกใบแจ้งหนี้ช้ามาก เพราะการเชื่อมต่อฐานข้อมูลหลุดบ่อยในตอนกลางคืน",
    "chinese": "从昨天起账单生成得特别慢，因为夜里数据库连接总是断开，我们打算下周把任务移到队列里。",
    "japanese": "昨日から請求書の作成が遅いのは、夜間にデータベースへの接続が何度も切れるためです。",
    "korean": "어제부터 청구서 발행이 느려졌는데, 밤마다 연결이 자꾸 끊기기 때문인 듯합니다.",
    "emoji": "🎉🚀 👩‍👩‍👧 🇧🇷🧪🦜 ✅❌ 🫠🪐",
    "code": "def total(rows):\n    return sum(row.cents * (1 + TAX[row.region]) for row in rows if not row.void)\n",
    "json": json.dumps([{"id": _rng.randrange(10**6), "ok": True, "ratio": round(_rng.random(), 4)} for _ in range(6)]),
    "base64": base64.b64encode(_rng.randbytes(240)).decode(),
    "uuids": " ".join(str(uuid.UUID(int=_rng.getrandbits(128))) for _ in range(5)),
}
