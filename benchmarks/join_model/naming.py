"""The words and conventions of generated schemas, and ways to spoil headers."""

import random
import re
import string

from ground.model.words import split_words

# Each is in English, German and Spanish.
_NOUNS = """customer:kunde:cliente order:auftrag:pedido product:artikel:producto store:laden:tienda
    employee:mitarbeiter:empleado supplier:lieferant:proveedor invoice:rechnung:factura
    city:stadt:ciudad country:land:pais region:gebiet:region category:kategorie:categoria
    account:konto:cuenta payment:zahlung:pago team:mannschaft:equipo player:spieler:jugador
    game:spiel:juego course:kurs:curso student:schueler:alumno teacher:lehrer:profesor
    book:buch:libro author:autor:autor patient:patient:paciente doctor:arzt:medico room:raum:sala
    project:projekt:proyecto task:aufgabe:tarea user:benutzer:usuario post:beitrag:entrada
    vehicle:fahrzeug:vehiculo route:strecke:ruta station:bahnhof:estacion contract:vertrag:contrato
    department:abteilung:departamento address:adresse:direccion warehouse:lager:almacen
    brand:marke:marca currency:waehrung:moneda language:sprache:idioma ticket:karte:billete
    event:ereignis:evento person:person:persona company:firma:empresa device:geraet:aparato
    school:schule:escuela branch:filiale:sucursal shipment:sendung:envio document:dokument:documento
    loan:kredit:prestamo park:park:parque league:liga:liga plan:tarif:plan item:posten:partida"""
_OTHER_WORDS = """name:name:nombre date:datum:fecha price:preis:precio quantity:menge:cantidad
    year:jahr:ano type:art:tipo status:zustand:estado number:nummer:numero code:code:codigo
    amount:betrag:importe title:titel:titulo description:beschreibung:descripcion key:nr:clave"""
TRANSLATIONS = {w[0]: w[1:] for w in (e.split(":") for e in f"{_NOUNS} {_OTHER_WORDS}".split())}
NOUNS = [entry.partition(":")[0] for entry in _NOUNS.split()]
ROLES = re.findall(
    r"\w+",
    """owner manager buyer seller parent origin destination winner creator approver assignee home
    away sender recipient primary default billing source target host lead reviewer agent""",
)
QUALIFIERS = re.findall(r"\w+", "type group status class line detail history note role level")
QUANTITIES = re.findall(
    r"\w+",
    """quantity age rank score points units days count level rating position size weight hours
    priority stock capacity floor duration version sequence week month wins length revision""",
)
TEXTS = re.findall(r"\w+", "name title description label comment email phone colour kind status")
STYLES = (
    "_".join,
    "_".join,
    lambda words: "".join(map(str.title, words)),
    lambda words: "".join(word.upper() if word == "id" else word.title() for word in words),
    lambda words: words[0] + "".join(map(str.title, words[1:])),
    lambda words: "_".join(words).upper(),
    lambda words: "_".join(map(str.title, words)),
    "".join,
)
RENAMINGS = "dropped", "opaque", "abbreviated", "translated", "replaced"


def abbreviated(word: str, draw: random.Random) -> str:
    consonants = word[0] + re.sub("[aeiou]", "", word[1:])
    return word if len(word) < 4 else draw.choice([word[:3], word[:4], consonants[:4], consonants])


def renamed(header: str, position: int, how: str, draw: random.Random) -> str:
    """A header after one of the RENAMINGS."""
    words = split_words(header) or ("x",)
    if how == "dropped":
        return f"{draw.choice(['c', 'col_', 'column', 'field_'])}{position}"
    if how == "opaque":
        return "".join(draw.choices(string.ascii_lowercase + "0123456789", k=6))
    if how == "abbreviated":
        return draw.choice(STYLES)([abbreviated(word, draw) for word in words])
    if how == "translated":  # a word with no translation is reversed, which hides it as well
        language = draw.randrange(2)
        known = TRANSLATIONS | {"id": ["id", "id"]}
        return "_".join(known[w][language] if w in known else w[::-1] for w in words)
    kept = [word for word in words[-1:] if word in ("id", "code", "key") and draw.random() < 0.5]
    return draw.choice(STYLES)([draw.choice(NOUNS + ROLES), *kept])
