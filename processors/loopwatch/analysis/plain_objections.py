# ruff: noqa: RUF001
"""Plain objections in widely used languages other than English. To add a language, add a row."""

import re
from typing import NamedTuple

_MAX_READ_CHARS = 160


class Wordings(NamedTuple):
    """Regular expressions, in lower case."""

    # An objection where a prompt opens with it.
    opening: str
    # An objection anywhere in the first sentences.
    anywhere: str
    # Opens like one and is none: "don't forget", "don't worry", "no, no need".
    harmless: str


WORDINGS = {
    "Chinese": Wordings(
        "不[对對]|[错錯]了|不是[这這，,]|不要|[别別][用再改动動加]|不行|撤[销銷]"
        "|不[，,].{0,20}(?:用|改|应该)",
        "(?:[还還]是|仍然|依然|依旧)(?:不[对對行能]|[没沒]|[报報][错錯]|失[败敗]|有[问問][题題])"
        "|我(?:不是)?[说說][过過了]"
        "|你[搞弄改写寫理解]{1,2}[错錯]|改回|而不是|不要用|[这這][样樣]?不[对對]|不是我(?:想)?要的"
        "|又[报報][错錯]",
        "不要(?:忘|[担擔]心|[紧緊])",
    ),
    "Japanese": Wordings(
        "(?:いや|いいえ|いえ)?[、, ]?(?:違います|違う|ちがう|ちがいます|そうじゃな|そうではな|やめて"
        "|だめ|ダメ)",
        "間違って(?:います|る|いる)|(?:まだ|全然).{0,12}(?:エラー|動かな|動きません|失敗)"
        "|直ってい?(?:ない|ません)|元に戻して"
        "|(?:ではなく|じゃなく).{1,40}(?:使って|にして)|使わないで|言(?:いました|った)よね|は違(?:います|う)",
        "違う(?:ファイル|方法|話)",
    ),
    "Korean": Wordings(
        "틀렸|그[게거건] 아니|아니(?:요|야|오)?[,.] .{0,40}(?:말고|대신|마세요)",
        "(?:여전히|아직도?) .{0,20}(?:안 ?[돼되됩]|오류|에러|실패)|되돌려|잘못 ?(?:됐|되었|했)|[하쓰]지 ?마"
        "|말고 .{1,40}(?:쓰|써|사용)|말했잖|틀렸",
        "걱정",
    ),
    "Spanish": Wordings(
        r"no,? (?:no )?(?:uses|hagas|toques|cambies|borres|así no|eso no|usa|es eso)\b|así no|eso no es"
        r"|deshaz"
        r"|revierte|nunca uses|incorrecto",
        r"est[áa] mal\b|es incorrecto|(?:sigue|todav[íi]a|a[úu]n) (?:sin|fallando|falla|dando|no funciona)"
        r"|te (?:dije|pedí)|no es lo que|usa .{1,40} en (?:vez|lugar) de",
        r"no,? (?:hay problema|gracias|te preocupes|olvides|hace falta|importa|pasa nada|est[áa] bien"
        r"|así está bien)",
    ),
    "Portuguese": Wordings(
        r"n[ãa]o,? (?:n[ãa]o )?(?:use|faça|mexa|é isso|era isso|assim não|funcionou)\b|errado|desfa[çz]"
        r"|reverta\b"
        r"|nunca use",
        r"(?:está|tá) errado|(?:ainda|continua) (?:n[ãa]o funciona|com erro|falha|dando erro|quebrado)"
        r"|eu (?:já )?(?:disse|pedi)|use .{1,40} (?:em vez|ao invés) d",
        r"n[ãa]o,? (?:se preocupe|esqueça|precisa|obrigad)",
    ),
    "French": Wordings(
        r"non,? (?:pas (?:comme|ça)|utilise|ce n'est pas|ne |n'|il faut)|n'utilise|annule\b"
        r"|ne (?:touche|fais|modifie)z? pas|ça ne (?:marche|fonctionne) pas",
        r"c'est (?:faux|incorrect)|(?:marche|fonctionne) toujours pas|toujours (?:la même|une) erreur"
        r"|je t'ai (?:dit|demandé)|pas ce que j|utilisez? .{1,40} (?:au lieu|plutôt que)",
        r"(?:non,? )?(?:n'oublie|ne t'inquiète|ce n'est pas grave)|non,? (?:merci|c'est (?:bon|parfait))",
    ),
    "German": Wordings(
        r"nein,? (?:nicht|nimm|benutze?|verwende|so nicht|das ist nicht|bitte (?:kein|nicht))|falsch\b"
        r"|so nicht"
        r"|(?:benutze|verwende) (?:kein|nie)|(?:das )?funktioniert (?:so )?nicht",
        r"ist falsch|stimmt nicht|(?:immer noch|noch immer) (?:nicht|kaputt|de[rn] )|(?:das|es) rückgängig"
        r"|ich habe? (?:dir |doch )+gesagt|(?:nimm|benutze?|verwende) .{1,40} (?:an)?statt",
        r"nein,? (?:danke|nicht nötig|nicht jetzt|passt|alles gut)",
    ),
    "Italian": Wordings(
        r"no,? (?:non (?:usare|così|è questo|va bene)|usa |così no)|non (?:usare|toccare|fare|funziona)"
        r"|sbagliato"
        r"|annulla\b",
        r"è sbagliato|ancora non funziona|non funziona ancora|ti (?:ho|avevo) (?:detto|chiesto)"
        r"|usa .{1,40} invece d",
        r"no,? (?:grazie|va bene|non importa)",
    ),
    "Dutch": Wordings(
        r"nee,? (?:niet|gebruik|dat is niet)|gebruik geen",
        r"klopt niet|is (?:fout|verkeerd)|nog steeds niet|gebruik .{1,40} in plaats van",
        r"nee,? (?:niet nodig|bedankt)",
    ),
    "Polish": Wordings(
        r"nie,? (?:nie )?(?:tak\b|użyj|używaj|o to)|źle|cofnij",
        r"(?:nadal|dalej|wciąż) nie działa|jest źle|użyj .{1,40} zamiast",
        r"nie,? (?:dzięk|trzeba)",
    ),
    "Russian": Wordings(
        "нет,? (?:не |используй|это не)|не так|неправильно|неверно"
        "|не (?:используй|трогай|делай|работает)|откати"
        "|верни как",
        "(?:вс[её] ещ[её]|по-прежнему|опять|снова) (?:не работает|ошибка|падает)"
        "|это не(?:правильно|верно| то)"
        "|я же (?:сказал|говорил|просил)|ты сломал|используй .{1,40} вместо",
        r"нет,? не (?:надо|нужно|сейчас)\W*(?:спасибо\W*)?$",
    ),
    "Ukrainian": Wordings(
        "ні,? (?:не так|використ|це не)|не (?:використовуй|чіпай)|поверни як",
        "(?:досі|все ще|знову) (?:не працює|помилка)|використ.{1,40} замість",
        "ні,? дякую",
    ),
    "Turkish": Wordings(
        r"(?:hayır,? )?(?:yanlış|öyle değil|geri al)",
        r"h[aâ]l[aâ] (?:çalışmıyor|hata|aynı)|bu yanlış|yerine .{1,40} kullan|kullanma\b",
        "hayır,? teşekkür",
    ),
    "Vietnamese": Wordings(
        "(?:không, )?(?:sai rồi|không phải|không đúng|đừng )",
        "vẫn (?:bị |còn )?(?:lỗi|không chạy|sai)|hoàn tác",
        "đừng (?:quên|lo)",
    ),
    "Indonesian": Wordings(
        "salah[,.]|bukan(?:,| itu| begitu)|(?:tidak, )?jangan ",
        "masih (?:error|gagal|salah|tidak|belum)|itu salah",
        "jangan (?:lupa|khawatir)",
    ),
    "Hindi": Wordings("गलत|ग़लत|ऐसे नहीं", "गलत है|अभी भी .{0,20}(?:नहीं|एरर)|मत कर", "चिंता मत"),
    "Arabic": Wordings(
        "خطأ|(?:لا، )?لا تستخدم|ليس هكذا",
        "هذا خطأ|غير صحيح|(?:ما زال|لا يزال) .{0,20}(?:لا يعمل|خطأ)",
        "لا تقلق",
    ),
}
_OPENING, _ANYWHERE, _HARMLESS = (re.compile("|".join(each)) for each in zip(*WORDINGS.values(), strict=True))


def is_plain_objection(prose: str) -> bool | None:
    """None where the table has nothing to say."""
    start = prose[:_MAX_READ_CHARS].lower()
    if _HARMLESS.match(start):
        return False
    return True if _OPENING.match(start) or _ANYWHERE.search(start) else None
