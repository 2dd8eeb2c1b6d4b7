-- Folds and splits from a row's key: the same places as add_folds(key=) and add_split(key=) in Python.
-- The hash is SplitMix64, and must never change. UHUGEINT has the room to multiply; a mask then wraps it.
-- list_transform([x], ...) names a value, which a macro would otherwise compute again at each mention.

CREATE OR REPLACE MACRO _ft_wrap64(x) AS x::UHUGEINT & 18446744073709551615::UHUGEINT;

CREATE OR REPLACE MACRO _ft_unsigned64(x) AS (x::HUGEINT & 18446744073709551615::HUGEINT)::UHUGEINT;

CREATE OR REPLACE MACRO _ft_scramble(x) AS
    list_transform(
        list_transform(
            list_transform(
                [_ft_wrap64(x)],
                lambda _ft_a: _ft_wrap64(xor(_ft_a, _ft_a >> 30::UHUGEINT) * 13787848793156543929::UHUGEINT)),
            lambda _ft_b: _ft_wrap64(xor(_ft_b, _ft_b >> 27::UHUGEINT) * 10723151780598845931::UHUGEINT)),
        lambda _ft_c: xor(_ft_c, _ft_c >> 31::UHUGEINT))[1];

CREATE OR REPLACE MACRO _ft_mix(x) AS _ft_scramble(x + 11400714819323198485::UHUGEINT);

-- The sum of scramble(chunk i) * (2 i + 1) over the text's 8-byte chunks, the last padded with zeros.
CREATE OR REPLACE MACRO _ft_text_word(spelling) AS
    _ft_unsigned64(coalesce(list_sum(list_transform(
        regexp_extract_all(hex(spelling) || '00000000000000', '.{16}'),
        lambda _ft_chunk, _ft_i: _ft_scramble(('0x' || _ft_chunk)::UBIGINT)::HUGEINT * (2 * _ft_i - 1))), 0));

-- One value of a key as 64 bits, whatever its type: 7, 7.0 and '7' are the same key.
CREATE OR REPLACE MACRO _ft_key_word(spelling) AS
    CASE
        WHEN spelling IS NULL OR spelling IN ('NaN', 'nan') THEN 11400714819323198485::UHUGEINT
        WHEN regexp_full_match(spelling, '-?[0-9]+') AND TRY_CAST(spelling AS HUGEINT) IS NOT NULL
            THEN _ft_unsigned64(spelling)
        WHEN NOT regexp_full_match(spelling, '-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,2})?') THEN _ft_text_word(spelling)
        WHEN spelling::DOUBLE = TRY_CAST(spelling::DOUBLE AS BIGINT) THEN _ft_unsigned64(spelling::DOUBLE::BIGINT)
        ELSE spelling::DOUBLE::BIT::UBIGINT::UHUGEINT
    END;

-- A key's values as text. JSON is the one way to take apart a struct of unknown fields.
CREATE OR REPLACE MACRO _ft_key_parts(key) AS
    CASE
        WHEN starts_with(alias(key), '''')
            THEN error('frametune: the key is a quoted string, the same for every row. '
                || 'Write the column''s name without quotes.')
        WHEN contains(typeof(key), 'WITH TIME ZONE')
            THEN error('frametune: the spelling of this key depends on the time zone. Pass timezone(''UTC'', key).')
        WHEN NOT regexp_matches(typeof(key), '^(STRUCT|TUPLE|FLOAT)|\]$') THEN [key::VARCHAR]
        WHEN json_type(to_json(key)) = 'OBJECT' THEN json_extract_string(to_json(key), '$.*')
        WHEN json_type(to_json(key)) = 'ARRAY' THEN json_extract_string(to_json(key), '$[*]')
        ELSE [to_json(key)::VARCHAR]
    END;

CREATE OR REPLACE MACRO _ft_key_words(key) AS
    CASE
        -- The same words as by way of text, only sooner.
        WHEN typeof(key) IN ('INTEGER', 'BIGINT') AND key IS NOT NULL THEN [_ft_unsigned64(key)]
        ELSE list_transform(
            list_transform(_ft_key_parts(key), lambda _ft_part: regexp_replace(_ft_part, ' 00:00:00$', '')),
            lambda _ft_spelling: _ft_key_word(_ft_spelling))
    END;

-- Stream 0 is for the split and stream r for repeat r, which makes them independent under one seed.
CREATE OR REPLACE MACRO _ft_key_hash(key, seed, stream) AS
    list_reduce(
        list_prepend(_ft_mix(_ft_mix(_ft_unsigned64(seed)) + stream::UHUGEINT), _ft_key_words(key)),
        lambda _ft_state, _ft_word: _ft_mix(xor(_ft_state, _ft_word)));

-- The fold, 1 to k, of the rows with this key. For several columns: ft_fold(struct_pack(a, b)).
CREATE OR REPLACE MACRO ft_fold(key, k := 5, seed := 0, repeat := 1) AS
    CASE
        WHEN k >= 2 AND repeat >= 1 AND k % 1 = 0 AND repeat % 1 = 0 AND seed % 1 = 0
            THEN (_ft_key_hash(key, seed, repeat)::UBIGINT % k::UBIGINT)::INTEGER + 1
        ELSE error('frametune: k (from 2), repeat (from 1) and seed must be whole numbers.')
    END;

-- 'train', 'validation' or 'test' for the rows with this key, in about these shares.
CREATE OR REPLACE MACRO ft_split(key, train := 0.75, validation := 0, seed := 0) AS
    CASE
        WHEN train > 0 AND validation >= 0 AND train + validation <= 1 + 5e-13 AND seed % 1 = 0
            THEN list_transform(
                [(_ft_key_hash(key, seed, 0)::UBIGINT >> 11::UBIGINT)::DOUBLE / 9007199254740992],
                lambda _ft_chance: CASE
                    WHEN _ft_chance < train::DOUBLE THEN 'train'
                    WHEN _ft_chance < train::DOUBLE + validation::DOUBLE THEN 'validation'
                    ELSE 'test'
                END)[1]
        ELSE error('frametune: train and validation must be shares that add up to at most 1, and seed a whole number.')
    END;
